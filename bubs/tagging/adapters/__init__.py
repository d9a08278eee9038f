"""Each tool's data, brought into one of two forms: tokens with tags, or a text with spans."""

"""From strings and files to tokens, offsets, character codes and read positions."""

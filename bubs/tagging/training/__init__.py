"""Training a tagger: one loop for frozen, fine-tuned and distilled runs."""

"""The parts of `ContextualizedEmbedding`: its config, sublayers, inputs and word tables."""

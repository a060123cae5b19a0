"""A Hugging Face model folder: its table of input embeddings, with the tokens as keys."""

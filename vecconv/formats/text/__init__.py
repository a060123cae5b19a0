"""Lines of key and values: word2vec, GloVe, the TAB variant, and bare matrices."""

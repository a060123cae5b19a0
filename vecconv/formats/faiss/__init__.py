"""FAISS indexes. Flat ones are read and written here, and all others by the library."""

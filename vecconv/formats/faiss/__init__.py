"""FAISS indexes. Flat ones are read and written here, and all others by the library."""

ABOUT = "vecconv_metadata"
"""An attribute of the store of documents, which LangChain ignores and saves again."""

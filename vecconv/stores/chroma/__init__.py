"""Chroma, as a folder or a server."""

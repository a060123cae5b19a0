"""Qdrant, as a folder of its client's local mode, or a server."""

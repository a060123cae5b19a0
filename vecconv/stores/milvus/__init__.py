"""Milvus: a server, a folder of Milvus Lite 3, or a file of Milvus Lite 2."""

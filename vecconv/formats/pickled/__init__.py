"""Pickles, read as data: nothing that a file names is imported, looked up or called."""

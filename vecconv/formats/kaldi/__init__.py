"""Kaldi archives of vectors, such as x-vectors: binary and text."""

"""Arithmetic on blocks of rows. Knows no files."""

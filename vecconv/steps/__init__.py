"""Reshaping a table on its way: a file for each step, and their order."""

"""The functions and the table that programs use."""

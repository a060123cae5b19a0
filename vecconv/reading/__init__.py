"""From locations to one reading of their rows."""

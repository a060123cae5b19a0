"""Tables in many files: finding them, reading them as one, and writing them."""

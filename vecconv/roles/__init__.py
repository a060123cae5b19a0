"""Which field is the key, the vector and the text: once, for every reader. No I/O, no pyarrow."""

"""NumPy's .npz: a zip of .npy files. One is the table, and another may have its keys."""

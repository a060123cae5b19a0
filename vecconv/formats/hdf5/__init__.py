"""HDF5: one 2-D dataset. h5py handles the structure, and values in one piece bypass it."""

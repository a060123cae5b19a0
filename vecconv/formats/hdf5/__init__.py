"""HDF5: a 2-D dataset, or one for each key."""

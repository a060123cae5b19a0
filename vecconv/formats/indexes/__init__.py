"""The files of nearest-neighbour libraries, whose graphs are passed over."""

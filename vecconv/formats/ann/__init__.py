"""What the fvecs and fbin families share: only a file's name states the type of its values."""

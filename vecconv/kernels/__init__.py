"""The hot loops, twice: a C++ extension and its portable twin, which give the same results."""

"""From an input to batches, and from batches to memory or an output."""

"""From a reading to an output that appears whole or not at all."""

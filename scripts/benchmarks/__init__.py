"""The one runner of all recorded figures: `python -m scripts.benchmarks --help`."""

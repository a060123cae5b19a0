"""One module per format family, what they share, the registry and detection."""

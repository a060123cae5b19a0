"""A module or package per format family, what they share, the registry and detection."""

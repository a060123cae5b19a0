"""Vector databases: a package for each, on its own client."""

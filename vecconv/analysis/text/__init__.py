"""What each command prints, which is also the repr of its result."""

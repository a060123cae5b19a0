"""Turning texts into vectors, by a library or a service."""

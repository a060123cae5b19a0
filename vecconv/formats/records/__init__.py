"""JSON records: `{"id": ..., "embedding": [...], ...}` a line, in one array, or back to back."""

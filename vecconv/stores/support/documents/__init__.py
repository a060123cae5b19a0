"""What stores of schemaless rows share: each row is an id, a vector and a dict."""

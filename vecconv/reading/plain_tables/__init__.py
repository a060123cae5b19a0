"""Tables that need have no vectors, which --join takes its columns from."""

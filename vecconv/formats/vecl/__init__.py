"""VECL, the indexed store. docs/vecl-format.md is the specification."""

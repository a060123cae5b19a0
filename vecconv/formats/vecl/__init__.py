"""VECL, the indexed file. docs/vecl-format.md is the specification."""

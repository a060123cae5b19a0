"""VECL, the indexed file. docs/byte-layouts.md is the specification."""

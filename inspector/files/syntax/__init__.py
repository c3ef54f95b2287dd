"""YAML and JSON text of any size, to and from plain values."""

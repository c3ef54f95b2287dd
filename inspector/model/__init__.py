"""Kubernetes objects, reduced to the fields in use, and the changes that happen to them. No I/O."""

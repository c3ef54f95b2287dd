"""Daemon threads, and watching files on them. Nothing here knows Kubernetes."""

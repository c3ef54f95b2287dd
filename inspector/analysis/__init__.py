"""Kubernetes rules, as pure functions of the store and a time."""

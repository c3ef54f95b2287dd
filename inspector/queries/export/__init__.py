"""Saving a snapshot of a source or a store. Start at `save`."""

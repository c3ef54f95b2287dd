"""Wires one source to one store, for the app and the commands alike."""

"""Recordings: a snapshot and every change after it, one line each."""

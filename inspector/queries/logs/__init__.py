"""Logs on their way to the screen: which streams, their readers, and the ring that holds their lines."""

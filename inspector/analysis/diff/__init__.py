"""What differs between two states of a cluster. Start at `compare`."""

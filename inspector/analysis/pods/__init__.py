"""A pod's status and requests, and whether it can be evicted."""

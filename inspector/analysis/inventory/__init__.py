"""What else a node has: events, devices, endpoints, images, and what its credential can reach."""

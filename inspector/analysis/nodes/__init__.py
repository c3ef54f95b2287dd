"""Whether a node is alive and well, and what its taints and labels lead to."""

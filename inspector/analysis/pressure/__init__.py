"""Who uses a node's memory, disk and process IDs, how much is left, and whom the kubelet evicts next."""

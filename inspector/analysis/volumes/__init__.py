"""From a pod's claim to the state of its volume on a node. Start at `states`."""

"""The scheduler's filters: which nodes can take a pod, and why the others cannot."""

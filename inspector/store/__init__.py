"""What is known of the cluster now: objects, indexes and a little history. One thread owns it."""

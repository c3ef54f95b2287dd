"""Rolling nodes: each batch is drained, maintained and returned before the next, and the journal keeps the place."""

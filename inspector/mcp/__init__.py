"""A read-only MCP server: it asks `queries` and returns the records of `reports`."""

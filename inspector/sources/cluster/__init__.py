"""A live cluster as a source: for each wanted kind one cached list, then one watch."""

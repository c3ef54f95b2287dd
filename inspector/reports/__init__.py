"""Each answer's record, and the formats in which it is printed."""

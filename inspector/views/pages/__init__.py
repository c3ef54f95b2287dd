"""What is read as lines of text, and not as a table with a cursor."""

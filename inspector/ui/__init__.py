"""The terminal app. It shows and asks; the rules live elsewhere."""

"""Each table and page, defined once for the screen, the terminal, JSON and CSV."""

"""From any view to the rows that are shown: chosen, sorted, kept current and printed."""

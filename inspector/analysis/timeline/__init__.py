"""What changed and when: as it was seen, and as the objects tell it. Start at `history`."""

"""Every action is a plan: previewed, applied on confirmation, written to the journal, and undone where it can be."""

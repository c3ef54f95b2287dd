"""A generated cluster in memory, with faults to look at and small controllers that keep it moving."""

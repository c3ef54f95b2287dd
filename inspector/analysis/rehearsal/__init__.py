"""What would happen if some nodes were lost or drained. `rehearse.py` is the way in."""

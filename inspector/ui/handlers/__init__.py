"""What the keys do. Each function takes the app, and is named in `ui/commands.py`."""

"""Actions in the app: their keys, and the dialog that previews and applies them."""

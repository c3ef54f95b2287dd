"""The screens. Each shows a part of the workspace, and keeps no state of its own that a key could miss."""

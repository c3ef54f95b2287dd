"""The widgets that show panes, tabs and the prompt."""

"""The state and text of a table, a page, a list or the map. A key changes it at once, and a widget shows it later."""

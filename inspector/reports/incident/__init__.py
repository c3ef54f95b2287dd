"""The incident report. `build` makes its record from the `material`, and `render` writes that as a page."""

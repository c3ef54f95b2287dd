"""Rules that turn what is known into findings."""

"""Replaces names and addresses in what is handed on. Start at `anonymizer`; docs/anonymize.md has the rules."""

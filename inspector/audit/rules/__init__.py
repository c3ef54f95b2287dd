"""The rules, in a module for each subject. Every module here is loaded."""

"""The controllers that add, cordon and remove nodes, and what each will do by its own rules."""

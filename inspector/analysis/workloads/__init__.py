"""Workloads and their disruption budgets: how many pods are ready, and where they run."""

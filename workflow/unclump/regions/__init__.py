"""The forest of extremal regions, and exact selection on it."""

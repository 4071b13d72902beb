"""Scores of found objects against annotated ones."""

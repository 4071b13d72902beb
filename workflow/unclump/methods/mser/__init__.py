"""Arteta et al. 2012: non-overlapping extremal regions, scored by a structured SVM."""

from unclump.methods.declaration import Method

MSER = Method("mser", frozenset({"variant"}), has_variants=True)

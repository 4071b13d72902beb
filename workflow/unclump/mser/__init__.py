"""Arteta et al. 2012: non-overlapping extremal regions, scored by a structured SVM."""

"""Böhm et al. 2018: a U-Net that separates overlapping masks by shearing them into 3D."""

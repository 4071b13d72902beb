"""A small network finds the cells from dots, and extremal regions outline them."""

from unclump.methods.declaration import Method

HEATMAP = Method("heatmap", frozenset({"steps", "start_from"}), steps={"default": 1800})

"""A small network finds the cells from dots, and a smaller one draws each cell's outline."""

from unclump.methods.declaration import Method

HEATMAP = Method(
    "heatmap",
    frozenset({"steps", "start_from", "teacher"}),
    counts_volumes=True,
    steps={"default": 1800},
)

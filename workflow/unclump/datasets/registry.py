"""The names of the datasets that the workflow can make."""

DEMOS = ("demo_cells", "demo_leaves")


def builtin_names() -> list[str]:
    return list(DEMOS)

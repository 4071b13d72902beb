"""The tables of time and memory."""

from itertools import product

from doc_tables.cells import cell, code, entries, plain


def speed():
    timed = {
        "heatmap_speed": "`heatmap`'s prediction with outlines, for one image of `{}`",
        "isoo_speed": "`isoo`'s prediction of one image of {}²",
        "small_run": "`unclump run` of a saved `{}` model on twelve small images",
        "whole_run": "`unclump run` on `{}`, from dots to report",
        "window_speed": "Train in the window, on one `hela` image: {}",
    }
    yield "`python3 do benchmark`", "what is timed", "s", "version 0.2.0, s", "ratio"
    for name, what in timed.items():
        for entry in entries(name):
            times = (cell(name, entry, figure, ".3g") for figure in ("s", "0.2.0 s"))
            yield code(name), what.format(entry), *times, cell(name, entry, "ratio", ".2f")


def mser_speed():
    return plain("mser_speed", "", {"ms": ("ms per image", ".1f"), "ratio": ("ratio", ".2f")})


def million_cells():
    return plain("million_cells", "step", {"CPU s": ("CPU s", ".0f"), "GiB": ("GiB", ".1f")})


def large_image():
    columns = {"objects": ("objects", ",.0f"), "s": ("s", ".0f"), "GiB": ("GiB", ".1f")}
    return plain("large_image", "model, and the image's side", columns)


def large_stack():
    columns = {
        "true": ("cells", ",.0f"),
        "found": ("found", ",.0f"),
        "s": ("s", ".0f"),
        "GiB": ("the largest job, GiB", ".1f"),
    }
    return plain("large_stack", "voxels", columns)


def partial_reads():
    names = {
        "s": "The time to train on a region of an 8,000² image, against the same pixels alone",
        "GiB": "The memory for that",
        "ms per plane": "The time to read a plane among 2,000, against one among 200",
    }
    yield "", "ratio"
    for entry, name in names.items():
        yield name, cell("partial_reads", entry, "ratio", ".2f")


def busy():
    cases = {
        "busy, against one free core": "With another program on one core, against one free core",
        "the same, with torch first": "The same, if torch was imported before unclump",
        "idle, against spinning threads": "On an idle machine, against threads that spin",
    }
    parts = {
        "training": "library: training",
        "prediction": "library: prediction",
        "workflow": "`unclump run`",
        "window": "Train, in the window",
    }
    yield "ratio of times", *parts.values()
    for entry, name in cases.items():
        yield name, *(cell("busy", entry, part, ".2f") for part in parts)


def slide():
    rows = {
        "count": ("Objects, to the nearest ten", ",.0f"),
        "CPU s": ("CPU seconds up to `counts.csv`", ".0f"),
        "all CPU s": ("With the GeoJSON and the report", ".0f"),
        "GiB of the largest job": ("The largest job, GiB", ".1f"),
    }
    yield "", "250 separate images", "the slide", "ratio"
    for figure, (name, style) in rows.items():
        yield (
            name,
            *(cell("slide", f"50000/{run}", figure, style) for run in ("fields/1", "slide/1")),
            cell("slide", "50000/slide over fields", figure),
        )


def features():
    columns = list(map(", ".join, product(("command", "Python", "window"), ("small", "large"))))
    yield "seconds", *columns
    for entry in sorted(entries("features"), key=str.lower):
        yield entry, *(cell("features", entry, column, ".1f") for column in columns)


def plate():
    columns = {
        "workflow s": ("the workflow, s", ".0f"),
        "loop s": ("the loop, s", ".0f"),
        "ratio": ("ratio", ".2f"),
    }
    return plain("plate", "images", columns)

"""The tables of how well cells are measured, and conditions compared."""

from functools import partial

from doc_tables.cells import cell, entries, plain


def intervals():
    curves = "6 doses", "9 doses", "steep"
    yield "design", "means", "effects", *(f"EC50, {curve}" for curve in curves), "flat", "cut off"
    for entry in entries("intervals"):
        share = partial(cell, "intervals", entry, style=".1%")
        fits = (f"{share(curve)} ({share(curve + ': given', style='.0%')})" for curve in curves)
        yield entry, share("means"), share("effects"), *fits, share("flat"), share("cut off")


def markers():
    names = {
        "nuclear": "In the nucleus, 300 counts",
        "whole cell": "In the whole cell, 300 counts",
        "whole cell, light moves": "The same, where the light's pattern differs in each field",
        "whole cell, faint": "In the whole cell, 60 counts",
        "whole cell, faint, light moves": "The same, where the pattern differs",
        "translocation": "Moving into the nucleus, as a `ratio`",
        "DAB": "DAB, on a counterstain that varies threefold",
    }
    gates = "gate from the data", "gate from a control"
    yield "marker", *gates
    for entry, name in names.items():
        yield name, *(cell("markers", entry, gate, ".1f") for gate in gates)


def foci():
    columns = {
        "true": "true foci per nucleus",
        "from the noise": "threshold from the noise",
        "from controls": "from the first well",
    }
    yield "nuclei, and their width", "spot's σ", "photons of spot; of nucleus", *columns.values()
    for entry in entries("foci"):
        dataset, sigma, *photons = entry.split("/")
        count, width = (cell("foci", entry, name, ".0f") for name in ("nuclei", "diameter"))
        wells = ([cell("foci", entry, f"{c} {k}", ".2f") for k in range(3)] for c in columns)
        yield f"{count} of `{dataset}`, {width}", sigma, "; ".join(photons), *map(", ".join, wells)


def whole_cells():
    columns = {
        "true": ("cells", ".0f"),
        "found": ("found", ".0f"),
        "object_F1": ("object F1", ".3f"),
        "DC": ("mean Dice of the matches", ".2f"),
    }
    return plain("whole_cells", "nuclei", columns)


def stained_cells():
    return plain("whole_cells", "stain", {name: (name, ".2f") for name in ("sparse", "confluent")})

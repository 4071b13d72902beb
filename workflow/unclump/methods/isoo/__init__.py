"""Böhm et al. 2018: a U-Net that separates overlapping masks by shearing them into 3D."""

from unclump.methods.declaration import Method

ISOO = Method(
    "isoo",
    frozenset(
        {
            "steps",
            "start_from",
            "preset",
            "scale",
            "depth",
            "shear_angle",
            "sigma",
            "semantic_classes",
        }
    ),
    learns_outlines=True,
    steps={"default": 1500, "paper": 250_000},
    untuned_presets=("paper",),
)

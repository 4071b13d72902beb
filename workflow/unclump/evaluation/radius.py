"""How near a detection must be to a dot. It is the dataset's, so that its models compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_low, mode

from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.imaging.cell_size import DIAMETERS, annotated_diameter
from unclump.imaging.normalise import Normaliser, distinct_channels
from unclump.imaging.pixel_size import at_pixel_size, zoom_between


@dataclass(frozen=True)
class MatchRadius:
    """So many `pixels`, of this size if it is given, and otherwise of each image's own."""

    pixels: float
    pixel_size_um: float | None = None

    @classmethod
    def measure(cls, examples: Sequence[Example]) -> "MatchRadius":
        """Half the diameter of the annotated cells, at the images' median pixel size."""
        examples = [example for example in examples if len(example.truth)]
        if not examples:
            return cls(DIAMETERS[0] / 2)
        sizes = [example.pixel_size_um for example in examples if example.pixel_size_um]
        size = median_low(sizes) if sizes else None
        channels = mode(distinct_channels(example.image) for example in examples)
        alike = [at_pixel_size(e, size) for e in examples if distinct_channels(e.image) == channels]
        normaliser = Normaliser.fit(alike)
        return cls(annotated_diameter(alike, [normaliser(e.image) for e in alike]) / 2, size)

    def zoom(self, example: Example) -> float:
        """What turns distances in this image into the radius's pixels."""
        return zoom_between(example.pixel_size_um, self.pixel_size_um)

    def to_scale(self, objects: Objects, example: Example) -> Objects:
        """For scoring only, since the points move and the outlines stay."""
        return replace(objects, points=objects.points * self.zoom(example))

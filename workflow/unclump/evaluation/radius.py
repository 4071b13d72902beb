"""How near a detection must be to a dot. It is the dataset's, so that its models compare."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import mode

from unclump.core.errors import InputError
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.imaging.cell_size import DIAMETERS, annotated_diameter
from unclump.imaging.channels import distinct_channels
from unclump.imaging.pixel_size import at_one_size, at_pixel_size, usual_pixel_size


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
        size = usual_pixel_size(examples)
        channels = mode(distinct_channels(example.image) for example in examples)
        alike = []
        for example in examples:
            with suppress(InputError):  # for a pixel size that is not credible
                if distinct_channels(example.image) == channels:
                    alike.append(at_pixel_size(example, size))
        return cls(annotated_diameter(at_one_size(alike)) / 2, size)

    def zoom(self, example: Example) -> float:
        """What turns distances in this image into the radius's pixels."""
        own = example.pixel_size_um
        return own / self.pixel_size_um if own and self.pixel_size_um else 1.0

    def to_scale(self, objects: Objects, example: Example) -> Objects:
        """For scoring only, since the points move and the outlines stay."""
        if example.z_step_um and example.pixel_size_um:
            objects = replace(objects, z_step=example.z_step_um / example.pixel_size_um)
        return replace(objects, points=objects.points * self.zoom(example))

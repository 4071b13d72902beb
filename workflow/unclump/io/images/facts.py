"""What an annotation's reader is told of its image."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from unclump.core.arrays import Array, Shape


@dataclass(frozen=True)
class ImageFacts:
    """Any of these may be unknown.

    Attributes:
        name: the image's path.
        pixel_size_um: from the settings, or from the file where that is credible.
        stated_um: the pixel's width by the file's own tags, even if they hold a printer's
            resolution. Fiji measures by it.
        stated_unit: the unit that Fiji shows for that: "um", "nm", "mm", "cm" or "inch".
        axes: the lengths of the file's axes "C", "Z", "T" and "page" (unexplained pages), for
            those longer than 1. Colour samples are not "C".
        plane: this sample's index, from 0, along each axis that is split.
        pixels: gives the (h, w, channels) raw intensities that a model is to look at. For a
            volume, they are its projection.
        is_volume: whether its planes are counted together, in 3D. `shape` is still a plane's.
    """

    shape: Shape | None = None
    name: str | None = None
    pixel_size_um: float | None = None
    stated_um: float | None = None
    stated_unit: str | None = None
    axes: Mapping[str, int] = field(default_factory=dict)
    plane: Mapping[str, int] = field(default_factory=dict)
    pixels: Callable[[], Array] | None = None
    is_volume: bool = False
    z_step_um: float | None = None

    @property
    def depth_axis(self) -> str | None:
        return next((axis for axis in ("Z", "page") if self.is_volume and axis in self.axes), None)

    @property
    def full_shape(self) -> Shape | None:
        """With a volume's planes."""
        if self.shape and self.depth_axis:
            return self.axes[self.depth_axis], *self.shape
        return self.shape

"""model.json: all there is to know about a trained model, apart from its weights."""

from collections.abc import Sequence
from statistics import median
from typing import Any, Literal, Self

from pydantic import BaseModel

from unclump.core.samples import HeldOut, ReadOptions, Sample
from unclump.core.settings import ImageSettings, MethodName, TrainingSettings

FORMAT_VERSION = 3
# Cells on a plain background, as in fluorescence, skew the intensities by more than this. Phase
# contrast and stained tissue skew them less.
PLAIN_SKEW = 0.55


class ImageFeatures(BaseModel, frozen=True):
    """Statistics that describe an image, by which one unlike the training images is recognised.

    Attributes:
        contrast: of its cell-sized structures, in normalised intensity.
        sharpness: the strength of fine detail relative to those structures, in octaves (log2).
        breadth: the strength at twice the cells' size relative to that at half, in octaves.
        size: of its strongest structures, in octaves.
        polarity: from -1 where the structures are dark to 1 where they are bright.
        skew: of its pixel intensities, from -1 to 1.
        busyness: the share of the field that the structures take up.
        colour: how closely each channel correlates with the next, in octaves.
        cover: the share of the field that the objects found would take up.
        explained: the area of the objects found over that of the structures, in octaves.
        doubt: the share of those objects with a doubtful score.
        saturation: the share of the field that is at its highest value, in any one channel.
        z_elongation: how much longer a volume's structures are along z than across, in octaves.
        is_noise: next to nothing was found, and the field shows only noise and any hot spots.
    """

    contrast: float
    sharpness: float
    breadth: float
    size: float
    polarity: float
    skew: float
    busyness: float
    colour: list[float]
    cover: float
    explained: float
    doubt: float
    saturation: float
    is_noise: bool = False
    z_elongation: float | None = None


class ReferenceFeatures(BaseModel, frozen=True):
    """Each training image's features, and the score that 80% of their objects exceeded."""

    looks: list[ImageFeatures]
    doubtful_score: float


def polarity_of(skews: Sequence[float]) -> int:
    """From images' skews: 1 for bright cells on a plain background, -1 for dark, and else 0."""
    usual = median(skews) if skews else 0
    return int(usual > PLAIN_SKEW) - int(usual < -PLAIN_SKEW)


class ImageRecord(BaseModel, frozen=True):
    """An image that a model learned from. What format 1 did not record is None.

    Attributes:
        digests: the SHA-256 of each of its files.
        held_out: how much of it served for validation.
        pixels: a digest of each channel, which no change of file format or bit depth alters.
        window: the first and the last corner of the part that was read, if not all was.
        region: the annotated part, as COCO's run lengths; empty for the whole image.
        objects: how many were annotated.
        inherited: whether only the earlier model, which this one started from, learned from it.
    """

    sample: str
    split: str
    digests: dict[str, str]
    held_out: HeldOut
    reading: ReadOptions | None = None
    pixels: list[str] | None = None
    window: tuple[int, ...] | None = None
    region: str | None = None
    objects: int | None = None
    inherited: bool = False


class OutlineSource(BaseModel, frozen=True):
    """Where the outlines came from that a model learned from.

    Attributes:
        source: "drawn" by the user, or else the teacher that turned dots into outlines.
        outlines: how many there were; 0 if the teacher failed.
        sure: the share of the dotted cells that the teacher could outline.
    """

    source: Literal["drawn", "base", "regions", "sam2"]
    outlines: int = 0
    sure: float = 1.0

    def describe(self) -> str:
        if self.source == "drawn":
            return f"It learned from {self.outlines:,} drawn outlines"
        if self.outlines:
            return f"It learned from {self.outlines:,} outlines by the teacher '{self.source}'"
        return (
            f"It gives no outlines or areas, as the teacher '{self.source}' could outline only"
            f" {self.sure:.0%} of the dotted cells. Draw twenty outlines to get them"
        )


class CellSizeEstimate(BaseModel, frozen=True):
    """How wide the pretrained base takes one dataset's cells to be, in pixels of `pixel_size_um`.

    Attributes:
        z_step: pixels from plane to plane, if the images are volumes.
        images: the name of each image that it was found or checked on, and its file's SHA-256.
        settings: how those were read.
        is_sure: no other size fits nearly as well.
        cells_are_sure: at this size, most cells are found with a high score.
        dataset_sha256: of all the images that those were drawn from.
    """

    diameter: float
    pixel_size_um: float | None = None
    z_step: float | None = None
    z_step_um: float | None = None
    images: dict[str, str] = {}
    settings: ImageSettings = ImageSettings()
    is_sure: bool = True
    cells_are_sure: bool = True
    dataset_sha256: str = ""

    @property
    def is_trusted(self) -> bool:
        return self.is_sure and self.cells_are_sure

    def describe(self, is_given: bool) -> str:
        in_um = f" ({self.diameter * self.pixel_size_um:.3g} µm)" if self.pixel_size_um else ""
        source = "as 'diameter' says" if is_given else f"as measured on {len(self.images)} image(s)"
        return f"The cells are taken to be {self.diameter:.3g} pixels{in_um} wide, {source}"

    def warnings(self) -> list[str]:
        doubts = []
        if not self.is_sure:
            doubts.append("the cells' size. Measure a cell's width in pixels, and set 'diameter'")
        if not self.cells_are_sure:
            doubts.append("these cells, so the count may be far off. Look at the overlays")
        advice = "or click a few images in 'unclump view'"
        return [f"The base is unsure of {doubt}, {advice}" for doubt in doubts]


class BrightnessClassifier(BaseModel, frozen=True):
    """An object's class scores are `call_scores[first class] + log(contrasts) @ log_weights`.

    Attributes:
        sides: each channel's polarity: 1 if objects are brighter than the background, else -1.
        least, most: each channel's range of contrasts in training, in raw units, to clip to.
        call_scores: (classes, classes), by the class that the method first gave.
        log_weights: (channels, classes).
        glass_quantile: the quantile taken for the background, which even a confluent field shows.
    """

    sides: list[int]
    least: list[float]
    most: list[float]
    call_scores: list[list[float]]
    log_weights: list[list[float]]
    glass_quantile: float = 0.02


class Provenance(BaseModel, frozen=True):
    """How a model came to be. `started_from` is the SHA-256 of an earlier model's weights.

    `trained_in_format` stays as it is when the model is saved again in a later format.
    `base_sha256` is of the pretrained weights that it descends from. If it is that base itself,
    it has `sizings`, by dataset. The first is the one in force.
    """

    method: MethodName
    pixel_size_um: float | None
    z_step_um: float | None = None
    settings: TrainingSettings
    versions: dict[str, str]
    training: list[ImageRecord]
    started_from: str | None = None
    base_sha256: str | None = None
    sizings: dict[str, CellSizeEstimate] = {}
    references: ReferenceFeatures | None = None
    brightness: BrightnessClassifier | None = None
    trained_in_format: int = FORMAT_VERSION

    @property
    def training_features(self) -> list[ImageFeatures]:
        return self.references.looks if self.references else []

    def gain_from_retraining(self) -> str:
        """A sentence for a model that was trained in an earlier format, or else nothing."""
        if self.trained_in_format >= 3:
            return ""
        warnings = "" if self.references else ", and let it warn of unfamiliar images"
        return (
            f"It was trained in the earlier format {self.trained_in_format}. Retraining would teach"
            " it to count in noisy fields, to ignore hot pixels and scale bars, and to tell classes"
            f" by their brightness{warnings}"
        )

    @property
    def sizing(self) -> CellSizeEstimate | None:
        """None for a model that was trained on the user's images."""
        return next(iter(self.sizings.values()), None)

    def for_dataset(self, name: str) -> Self:
        """With that dataset's sizing in force, if it has one."""
        if not (sizing := self.sizings.get(name)):
            return self
        voxel = sizing.model_dump(include={"pixel_size_um", "z_step_um"})
        return self.model_copy(update={"sizings": {name: sizing} | self.sizings} | voxel)

    def record_for(self, sample: Sample) -> ImageRecord | None:
        """The record of the training image with this sample's name and split."""
        role = sample.name, sample.split
        return next((s for s in self.training if (s.sample, s.split) == role), None)


class Card(Provenance, frozen=True):
    """The whole of model.json. `model` holds the method's plan and thresholds.

    `diameter` is in pixels. So is `z_step`, the distance between planes, which only 3D models have.
    """

    format_version: int
    classes: list[str]
    patch_classes: dict[int, str]
    diameter: float
    z_step: float | None = None
    outlining: OutlineSource | None = None
    model: dict[str, Any]
    weights_sha256: str

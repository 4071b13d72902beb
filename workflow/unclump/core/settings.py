"""Every setting and its default, declared once. The schema files are generated from these."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

MethodName = Literal["heatmap", "mser", "isoo"]
Variant = Literal["DC", "B+I", "S+I"]
Preset = Literal["default", "paper"]
StackRule = Literal["max", "mean", "split", "volume"]
Stack = StackRule | dict[Literal["Z", "T"], StackRule]
Export = Literal["fiji", "qupath", "napari", "labels"]

SCRATCH = "scratch"
BASE_DIAMETERS = 3, 1000  # in pixels. Outside these, it is a size in another unit
NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_-]*"
OBJECT_COLUMNS = (
    r"sample|image|object|x|y|z|class|score|outline|measured_in|overlap_share|touches_border"
    r"|(cell_)?area|volume|perimeter|(major|minor)_axis|aspect_ratio|circularity|.*_(um\d?|value)"
    r"|((cell_|cytoplasm_)?mean|background|total|ring|noise)_.*"
)


def is_volume(stack: Stack | None) -> bool:
    return (stack.get("Z") if isinstance(stack, dict) else stack) == "volume"


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Names = Annotated[list[Name], BeforeValidator(_listed, json_schema_input_type=list[Name] | Name)]
Texts = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=Any)]
Rows = dict[str, Texts]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_a_switch)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_switch)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_switch)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


class ImageSettings(Section):
    """How to read images and their annotations."""

    channels: Texts = []
    """The channels to detect in, by name or by number from 1. All channels are measured."""
    pixel_size_um: Positive | None = None
    """The width of a pixel. By default, what each file says."""
    stack: Stack | None = None
    """For z or time planes: `max`, `mean`, `split` or `volume`; or one each for `Z` and `T`."""
    z_step_um: Positive | None = None
    """How far apart a volume's planes are. By default, what each file says."""
    complete: bool = False
    """Confirms that every object is annotated, where unclump suspects otherwise."""

    @model_validator(mode="after")
    def _steps_in_depth_alone(self) -> Self:
        if isinstance(self.stack, dict) and self.stack.get("T") == "volume":
            raise ValueError("cannot take time for depth; set 'stack: {Z: volume, T: split}'")
        if self.z_step_um and not is_volume(self.stack):
            raise ValueError("has a 'z_step_um', which only 'stack: volume' uses")
        return self


class Marker(Section):
    """What makes an object positive. With no gate and no controls, the gate comes from the data."""

    channel: str | None = None
    """By name, or by number from 1."""
    stain: Literal["dab"] | None = None
    """In a colour image, in place of a channel: the optical density of this stain."""
    measure: Literal["object", "ring", "ratio", "cell", "cytoplasm"] = "object"
    """Where its mean above the background is taken: `ratio` is the object's over the ring's."""
    above: Number | None = None
    """The gate, as a number."""
    negative: Rows = {}
    """The negative controls, as in `{treatment: untreated}` or `{well: [A1, B1]}`."""
    positive: Rows = {}
    """Any positive controls, likewise."""

    @model_validator(mode="after")
    def _has_one_source_and_gate(self) -> Self:
        if (self.channel is None) == (self.stain is None):
            raise ValueError("needs either a 'channel' or a 'stain'")
        if self.above is not None and (self.negative or self.positive):
            raise ValueError("takes either 'above' or controls, and not both")
        if self.positive and not self.negative:
            raise ValueError("needs 'negative' controls beside its 'positive' ones")
        return self


class CellSettings(Section):
    """How to outline the whole cell around each nucleus."""

    channel: str
    """A stain of the cytoplasm or of the membrane, by name or by number from 1."""


class FociSearch(Section):
    """Where to look for spots."""

    channel: str
    """By name, or by number from 1."""
    within: Literal["object", "cell"] = "object"
    """With `cell`, spots are counted in the whole cell."""
    model: Name | None = None
    """A model that learned from dots on such spots, to find them in place of a threshold."""


class FociSettings(FociSearch):
    """Spots to count in each object. By default, their threshold comes from the noise."""

    above: Number | None = None
    """The threshold, as a `strength` in foci.csv."""
    negative: Rows = {}
    """Controls with next to no foci, which set the threshold, as in `{treatment: untreated}`."""
    at_least: Count = 5
    """An object with so many foci counts towards `percent_foci_{name}`."""

    @model_validator(mode="after")
    def _has_one_threshold(self) -> Self:
        if self.above is not None and self.negative:
            raise ValueError("takes either 'above' or controls, and not both")
        if self.model and self.negative:
            raise ValueError("takes either a 'model' or controls, and not both")
        return self


def _check_order(least: float | None, most: float | None) -> None:
    if least is not None and most is not None and least >= most:
        raise ValueError(f"would leave out every object, as {least:g} is not below {most:g}")


class Range(Section):
    min: Number | None = None
    """Leave out objects with less."""
    max: Number | None = None
    """Leave out objects with more."""

    @model_validator(mode="after")
    def _holds_something(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("needs 'min' or 'max'")
        _check_order(self.min, self.max)
        return self


# The columns of objects.csv that give a size, and their units.
SIZES = {"area": "pixels", "area_um2": "µm²", "volume": "voxels", "volume_um3": "µm³"}


class Filters(Section):
    min_area: Positive | None = None
    """Leave out smaller objects, in pixels."""
    max_area: Positive | None = None
    """Leave out larger objects, in pixels."""
    min_area_um2: Positive | None = None
    """Leave out smaller objects, in µm²."""
    max_area_um2: Positive | None = None
    """Leave out larger objects, in µm²."""
    min_volume: Positive | None = None
    """In 3D, leave out smaller objects, in voxels."""
    max_volume: Positive | None = None
    """In 3D, leave out larger objects, in voxels."""
    min_volume_um3: Positive | None = None
    """In 3D, leave out smaller objects, in µm³."""
    max_volume_um3: Positive | None = None
    """In 3D, leave out larger objects, in µm³."""
    exclude_border: bool = False
    """Leave out objects that touch the image's edge."""
    keep: dict[str, Range] = {}
    """Limits on other columns of objects.csv, as in `{circularity: {min: 0.7}}`."""

    @model_validator(mode="after")
    def _leave_something(self) -> Self:
        for least, most in self.limits.values():
            _check_order(least, most)
        return self

    @property
    def limits(self) -> dict[str, tuple[float | None, float | None]]:
        """The least and the most of each of the SIZES that has a limit."""
        pairs = {
            size: (getattr(self, f"min_{size}"), getattr(self, f"max_{size}")) for size in SIZES
        }
        return {size: pair for size, pair in pairs.items() if any(pair)}

    @property
    def columns(self) -> list[str]:
        """Those that say how many objects are left out."""
        used = {
            "border": self.exclude_border,
            "small": any(least for least, _ in self.limits.values()),
            "large": any(most for _, most in self.limits.values()),
        }
        reasons = [reason for reason, is_used in used.items() if is_used]
        return [f"left_out_{reason}" for reason in (*reasons, *self.keep)]


class MeasureSettings(Section):
    """What to measure in each object, beyond its shape and its intensities."""

    cell: CellSettings | None = None
    """Outline the whole cell around each nucleus, as in `{channel: 2}`."""
    foci: dict[Name, FociSettings] = {}
    """Named kinds of spot, to count in each object."""
    markers: dict[Name, Marker] = {}
    """Named markers, each of which calls every object positive or not."""

    @field_validator("markers")
    @classmethod
    def _have_free_names(cls, markers: dict[str, Marker]) -> dict[str, Marker]:
        if taken := [name for name in markers if re.fullmatch(OBJECT_COLUMNS, name, re.IGNORECASE)]:
            raise ValueError(f"'{taken[0]}' could be taken for another column of objects.csv")
        return markers

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if taken := self.markers.keys() & {f"foci_{name}" for name in self.foci}:
            raise ValueError(f"has a marker '{min(taken)}', which is the column of its foci")
        in_cells = [n for n, one in self.markers.items() if one.measure in ("cell", "cytoplasm")]
        in_cells += [name for name, foci in self.foci.items() if foci.within == "cell"]
        if in_cells and not self.cell:
            raise ValueError(f"measures '{in_cells[0]}' in whole cells, so it needs 'cell'")
        return self


class DatasetSettings(MeasureSettings, Filters, ImageSettings):
    samples: str | None = None
    """A sample sheet."""
    images: str | None = None
    """In place of a sheet: a folder, `plate/*.tif`, or `plate/{well}_s{site}_w{channel}.tif`."""
    builtin: Name | None = None
    """In place of a sheet: a dataset that the workflow generates or downloads."""
    match_radius: Positive | None = None
    """How near a detection must be to a dot, in pixels. By default, half the cell diameter."""
    cross_validation: Annotated[int, Field(ge=2)] | Literal["leave_one_out"] | None = None
    """Also score each training image with a model that never saw it, in this many folds."""
    tissue: bool | None = None
    """Count in tiles, skip empty glass and give densities over tissue. By default, for slides."""
    limit: Count | None = None
    """Use only the first so many rows of each split, for a trial run."""
    layout: str | None = None
    """A table or a plate grid, joined to the samples on the columns that both have."""
    replicate: Texts = []
    """The column, or columns, that name the unit of statistics. By default, the largest named."""
    factors: Texts | None = None
    """The columns that make up a condition. By default, all that name no place or replicate."""
    control: Rows = {}
    """What the other conditions are compared with, as in `{treatment: DMSO}`."""
    positive_control: Rows = {}
    """Likewise the positive control. With `control`, it gives each plate a Z-prime."""
    dose: str | None = None
    """The column that holds a number, or a number with its unit, to fit curves along."""

    @model_validator(mode="after")
    def _has_both_controls(self) -> Self:
        if self.positive_control and not self.control:
            raise ValueError("needs a 'control' beside its 'positive_control'")
        return self

    @model_validator(mode="after")
    def _limits_what_is_measured(self) -> Self:
        kind, wanted = ("3D", "volume") if is_volume(self.stack) else ("2D", "area")
        if wrong := [size for size in self.limits if not size.startswith(wanted)]:
            raise ValueError(f"has a limit on {wrong[0]}, but is {kind}; limit the {wanted}")
        if self.tissue and kind == "3D":
            raise ValueError("has 'tissue', but tissue is told from glass only in 2D")
        if self.cell and kind == "3D":
            raise ValueError("has 'cell', but whole cells are outlined only in 2D")
        return self

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, (self.samples, self.images, self.builtin))) != 1:
            raise ValueError("needs exactly one of 'samples', 'images' and 'builtin'")
        return self


class TrainingSettings(Section):
    """The settings that change what a model learns."""

    method: MethodName | None = None
    """`heatmap` learns from dots or outlines, `mser` from dots, and `isoo` from outlines."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Seeds every random choice in training."""
    diameter: Positive | None = None
    """A typical object's width in pixels. By default it is measured on the images."""
    variant: Variant = "S+I"
    """`mser`: direct classification, or inference with the binary or the structured SVM."""
    steps: Count | None = None
    """Networks: the number of training steps. By default, the preset's."""
    start_from: str | None = None
    """Networks: the folder of an earlier model to go on from, or `scratch` for random weights."""
    teacher: Annotated[str, Field(min_length=1)] | None = None
    """`heatmap`: what outlines dotted cells: `base`, `regions`, `sam2` or its folder."""
    preset: Preset = "default"
    """`isoo`: `default` is sized for a CPU, and `paper` is the published network and schedule."""
    scale: Positive | None = None
    """`isoo`: the factor by which images are resized for the network."""
    depth: Annotated[int, Field(ge=4, le=512)] | None = None
    """`isoo`: the number of layers in each sheared volume."""
    shear_angle: Annotated[float, Field(gt=0, lt=90)] | None = None
    """`isoo`: in degrees. By default the largest object spans the depth."""
    sigma: Positive | None = None
    """`isoo`: the width, in layers, of the Gaussian that projects a volume back to a mask."""
    semantic_classes: dict[int, str] = {}
    """`isoo`: names for the values in the `semantic` images, such as `{1: chlorosis}`."""

    @property
    def starts_from_scratch(self) -> bool:
        return self.start_from == SCRATCH

    @property
    def earlier_model(self) -> str | None:
        """The folder that `start_from` names, if it names one."""
        return None if self.starts_from_scratch else self.start_from


class ModelSettings(TrainingSettings):
    train: Names = []
    """The dataset to learn from, or several. Validation images are set aside from the first."""
    load: str | None = None
    """In place of `method` and `train`: the folder of a trained model."""
    pretrained: bool = False
    """In place of `method` and `train`, or `load`: count with the base that ships with unclump."""
    predict: Names | None = None
    """The datasets to run the model on. By default, those that it trains on."""

    @model_validator(mode="after")
    def _trains_or_loads(self) -> Self:
        given = self.model_fields_set - {"pretrained", "predict"}
        if self.pretrained:
            kind, unused = "is pretrained", given - {"diameter"}
        elif self.load:
            kind, unused = "loads a trained model", given - {"load"}
        elif self.method and self.train:
            return self
        else:
            raise ValueError("needs 'method' and 'train', or else 'load' or 'pretrained: true'")
        if unused:
            raise ValueError(f"{kind}, so '{min(unused)}' would have no effect")
        # A loaded model may serve only to find foci, with `predict: []`.
        if self.predict is None or (self.pretrained and not self.predict):
            raise ValueError(f"{kind}, so it needs 'predict'")
        least, most = BASE_DIAMETERS
        if self.diameter and not least <= self.diameter <= most:
            raise ValueError(f"needs a 'diameter' of {least} to {most:,} pixels, or none")
        return self

    @property
    def datasets_to_predict(self) -> list[str]:
        return list(dict.fromkeys(self.train if self.predict is None else self.predict))

    @property
    def training(self) -> TrainingSettings:
        return TrainingSettings(**self.model_dump(include=set(TrainingSettings.model_fields)))


class PaperSettings(Section):
    histopathology: str | None = None
    """The sample sheet of the ICPR 2010 set, in place of its stand-in."""
    hek: str | None = None
    """The sample sheet of the HEK set, in place of its stand-in."""
    duckweed: str | None = None
    """The sample sheet of the duckweed set, in place of its stand-in."""
    steps: Count | None = None
    """Train the networks for this many steps, for a trial run."""
    limit: Count | None = None
    """Use only the first so many images of each split, for a trial run."""


class PretrainSettings(Section):
    steps: Count | None = None
    """Train the base for this many steps, for a trial run."""
    limit: Count | None = None
    """Use only the first so many images of each set, for a trial run."""


class SlurmSettings(Section):
    account: str | None = None
    """The account that jobs are charged to."""
    partition: str | None = None
    """The partition for jobs that need no GPU."""
    gpu_partition: str | None = None
    """The partition for jobs that need a GPU. By default, `partition`."""
    gres: Annotated[str, Field(pattern=r"^\w+(:[\w.]+)?(:\d+)?$")] | None = None
    """Ask for a GPU with this `--gres`, such as `gpu:1` or `gpu:a100:1`, in place of `--gpus=1`."""
    max_minutes: Count = 1440
    """The longest that a job may ask for. Training that takes longer resumes in a new job."""


class Settings(Section):
    datasets: dict[Name, DatasetSettings] = {}
    """Named sets of images."""
    models: dict[Name, ModelSettings] = {}
    """Named models, each trained, loaded or pretrained."""
    export: Annotated[
        list[Export], BeforeValidator(_listed, json_schema_input_type=list[Export] | Export)
    ] = ["fiji"]
    """The tools to write each image's objects for."""
    batch_size: Count = 200
    """The most images that one prediction job takes. A tile of a slide counts as eight."""
    overlays: Annotated[int, Field(ge=0)] = 48
    """The most overlays to draw for each model and dataset."""
    gpu: bool | None = None
    """`true` insists on a GPU, and `false` never uses one. The Slurm profile implies `true`."""
    slurm: SlurmSettings = SlurmSettings()
    """Where jobs run on a cluster."""
    mirror: str | None = None
    """A folder to read the public datasets from, in place of downloading them."""
    preset: Preset = "default"
    """The `isoo` preset of the target `paper`."""
    paper: PaperSettings = PaperSettings()
    """Other settings of the target `paper`."""
    pretrain: PretrainSettings = PretrainSettings()
    """Settings of the target `pretrain`."""

    @model_validator(mode="after")
    def _has_the_models_of_foci(self) -> Self:
        known = {name for name, model in self.models.items() if not model.pretrained}
        for dataset, settings in self.datasets.items():
            for name, foci in settings.foci.items():
                if foci.model and foci.model not in known:
                    raise ValueError(
                        f"datasets.{dataset}.foci.{name} names the model '{foci.model}', but no"
                        " model of that name is trained or loaded"
                    )
        return self

    def exports_of(self, dataset: str) -> set[Export]:
        """A volume always gets labels, since no other format holds its outlines."""
        return (
            {*self.export, "labels"} if is_volume(self.datasets[dataset].stack) else {*self.export}
        )

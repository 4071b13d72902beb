"""napari's layers for one image. They hold (z,) y, x in pixels, where unclump has x, y(, z)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dask
import dask.array
import napari
import numpy as np

from unclump.core.objects import DEFAULT_CLASS, Array, Objects, Outline
from unclump.figures.channels import channel_colours
from unclump.figures.palette import CYCLE, MAGENTA, YELLOW
from unclump.io.annotations.masks import label_planes
from unclump.io.annotations.polygons import ellipse
from unclump.io.annotations.sketches import Sketch
from unclump.io.images.pictures import Picture
from unclump.viewer.correcting import on_planes, scores_of

DOT_SIZE, DOUBTFUL_ENLARGEMENT = 6.0, 1.9  # in pixels, until the cells' size is known
MOST_DOUBTFUL = 0.15  # of an image's cells, so that they still stand out


class Canvas:
    """It calls `on_change` whenever the user has changed the sketch."""

    def __init__(self, viewer: napari.Viewer, on_change: Callable[[], None]) -> None:
        self.viewer = viewer
        self.found: Objects | None = None
        self.doubtful_score = 0.0
        self.dot_size = DOT_SIZE
        self.classes: list[str] = []
        self._on_change = on_change
        self._layers: list[Any] = []
        self._is_setting = False
        self._visited = 0

    def show(self, picture: Picture, sketch: Sketch) -> None:
        self.clear()
        shape, size = picture.pixels.shape[:-1], picture.pixel_size_um
        is_calibrated = bool(size and (picture.z_step_um or len(shape) == 2))
        scale = (picture.z_step_um, size, size) if is_calibrated else (1, 1, 1)
        self._placed = {"scale": scale[-len(shape) :], "units": "µm" if is_calibrated else "pixel"}
        self._layers = self._images(picture)
        drawn = {"ndim": len(shape), "features": {"class": np.zeros(0, object)}, **self._placed}
        edges = {"face_color": "transparent", "edge_width": max(shape) / 400}
        add_shapes = self.viewer.add_shapes
        self.cells = self.viewer.add_labels(
            np.zeros((1,) * len(shape), np.uint8), name="found", opacity=0.9, **self._placed
        )
        self.cells.contour, self.cells.editable = 1, False
        self.regions = add_shapes(name="finished part", edge_color=YELLOW, **edges, **drawn)
        self.outlines = add_shapes(name="outlines", edge_color="cyan", **edges, **drawn)
        self.dots = self.viewer.add_points(
            name="dots", out_of_slice_display=len(shape) == 3, **drawn
        )
        self._layers += [self.cells, self.regions, self.outlines, self.dots]
        self.set_sketch(sketch)
        for layer in self.dots, self.outlines, self.regions:
            layer.events.data.connect(self._changed)
        self.viewer.scale_bar.visible = is_calibrated
        self.viewer.reset_view()

    def clear(self) -> None:
        for layer in self._layers:
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)
        self._layers, self.found = [], None

    def _images(self, picture: Picture) -> list[Any]:
        pixels = picture.pixels
        middle = pixels[len(pixels) // 2] if pixels.ndim == 4 else pixels
        if not isinstance(pixels, np.ndarray):  # a large volume, which is read a plane at a time
            planes = map(dask.delayed(pixels.__getitem__), range(len(pixels)))
            pixels = dask.array.stack(
                [dask.array.from_delayed(p, middle.shape, middle.dtype) for p in planes]
            )
        if picture.is_colour and pixels.dtype == np.uint8:
            return [self.viewer.add_image(pixels, rgb=True, name="image", **self._placed)]
        colours = (
            channel_colours(picture.names, picture.colours)
            if len(picture.names) > 1
            else [(1, 1, 1)]
        )
        layers = []
        for k, (name, colour) in enumerate(zip(picture.names, colours, strict=True)):
            low, high = np.nanquantile(middle[..., k], [0.001, 0.999]).tolist()
            tint = {"name": f"tint {colour}", "colors": [(0, 0, 0, 1), (*colour, 1)]}
            options = {"colormap": tint, "blending": "additive", "rgb": False, **self._placed}
            limits = (low, high) if high > low else (0, 1)
            layers.append(
                self.viewer.add_image(
                    pixels[..., k], name=f"channel {name}", contrast_limits=limits, **options
                )
            )
        return layers

    def sketch(self) -> Sketch:
        outlines, regions = _rings(self.outlines), _rings(self.regions)
        return Sketch(
            dots=on_planes(np.array(self.dots.data, float)[:, ::-1]),
            classes=_classes(self.dots),
            outlines=list(outlines.values()),
            outline_classes=[_classes(self.outlines)[k] for k in outlines],
            regions=list(regions.values()),
        )

    def set_sketch(self, sketch: Sketch) -> None:
        self._is_setting = True
        self.dots.selected_data = set()
        self.dots.data = sketch.dots[:, ::-1]
        self.dots.features = {"class": np.array(sketch.classes, object)}
        for layer, rings in (self.outlines, sketch.outlines), (self.regions, sketch.regions):
            layer.data = []
            if rings:
                layer.add_polygons([ring[:, ::-1] for ring in rings])
        self.outlines.features = {"class": np.array(sketch.outline_classes, object)}
        self._is_setting, self._visited = False, 0
        self.restyle()

    def use_class(self, name: str) -> None:
        """For the marks to come."""
        for layer in self.dots, self.outlines:
            layer.feature_defaults = {"class": name}

    def relabel_selected(self, name: str) -> None:
        for layer in self.dots, self.outlines:
            layer.features.loc[list(layer.selected_data), "class"] = name
        self._changed()

    def take(self, layer: Any, mode: str) -> None:
        if layer not in self.viewer.layers:  # the user deleted it, which deletes no mark
            self.viewer.add_layer(layer)
        self.viewer.layers.selection.active = layer
        layer.mode = mode

    def show_found(self, found: Objects, diameter: float, doubtful_score: float) -> None:
        self.found, self.dot_size = found, max(diameter / 3, 4)
        own = np.quantile(found.scores, MOST_DOUBTFUL) if len(found) else 0
        self.doubtful_score = min(doubtful_score, float(own))
        labels = np.zeros(found.shape, np.min_scalar_type(len(found) + 1))
        for plane, own in zip(
            labels.reshape(-1, *found.shape[-2:]), label_planes(_visible(found)), strict=True
        ):
            plane[:] = own
        self.cells.data = labels
        self.restyle()

    def restyle(self) -> None:
        """Each class has a colour, and a doubtful dot is large, with a magenta ring."""
        sketch = self.sketch()
        self.classes = list(dict.fromkeys([*self.classes, *sketch.classes]))
        self.dots.current_size = self.dot_size
        if len(sketch.dots):
            is_doubtful = self._scores(sketch.dots) < self.doubtful_score
            self.dots.size = self.dot_size * np.where(is_doubtful, DOUBTFUL_ENLARGEMENT, 1)
            self.dots.border_width = 0.2
            self.dots.border_color = np.where(is_doubtful, MAGENTA, "black").tolist()
            turns = (self.classes.index(name) % len(CYCLE) for name in sketch.classes)
            self.dots.face_color = [CYCLE[turn] for turn in turns]

    def visit_next_doubtful(self) -> str:
        """Show and select the next of the least sure dots, and say which it is."""
        scores = self._scores(self.sketch().dots)
        order = np.argsort(scores, kind="stable")[: np.sum(scores < self.doubtful_score)]
        if not len(order):
            return "No dot is in doubt. Press Correct to turn the found cells into dots"
        turn, self._visited = self._visited % len(order), self._visited % len(order) + 1
        index = int(order[turn])
        place = self.dots.data[index] * self.dots.scale
        if len(place) == 3:
            self.viewer.dims.set_point(0, place[0])
        self.viewer.scene.camera.center = tuple(place[-2:])
        self.take(self.dots, "select")
        self.dots.selected_data = {index}
        return f"Doubtful cell {turn + 1} of {len(order)}. Press Delete if it is none"

    def _scores(self, dots: Array) -> Array:
        return np.full(len(dots), np.inf) if self.found is None else scores_of(dots, self.found)

    def _changed(self, event: Any = None) -> None:
        action = str(getattr(event, "action", "changed"))
        if self._is_setting or action.endswith("ing"):  # such as "adding", before the fact
            return
        if action == "removed":  # the next doubtful dot moves up into its place
            self._visited = max(self._visited - 1, 0)
        self._on_change()


def _classes(layer: Any) -> list[str]:
    names = [*layer.features["class"], *[None] * len(layer.data)][: len(layer.data)]
    return [name if isinstance(name, str) and name else DEFAULT_CLASS for name in names]


def _rings(layer: Any) -> dict[int, Array]:
    """By index. A path is closed, an ellipse becomes a polygon, and a line encloses nothing."""
    rings = {}
    for index, (vertices, kind) in enumerate(zip(layer.data, layer.shape_type, strict=True)):
        ring = np.array(vertices, float)[:, ::-1]
        if kind == "ellipse":
            box = ring[:, :2]
            rim = ellipse(box.mean(axis=0), (box[1] - box[0]) / 2, (box[3] - box[0]) / 2)[::30]
            ring = np.hstack([rim, np.tile(ring[0, 2:], (len(rim), 1))])
        if len(ring) > 2:
            rings[index] = ring
    return rings


def _visible(found: Objects) -> Objects:
    """A cell with no outline is shown as a small square."""
    square = np.ones((1, 5, 5)[-len(found.shape) :], bool)
    corners = np.rint(found.points[:, ::-1]).astype(int) - np.array(square.shape) // 2
    outlines = (
        own or Outline(tuple(corner), square).within(found.shape)
        for own, corner in zip(found.outlines, corners.tolist(), strict=True)
    )
    return replace(found, outlines=tuple(outlines))

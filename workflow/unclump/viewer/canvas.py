"""napari's layers for one image. They hold (z,) y, x in pixels, where unclump has x, y(, z)."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import dask
import dask.array
import napari
import numpy as np

from unclump.core.arrays import Array
from unclump.core.objects import DEFAULT_CLASS, Objects
from unclump.core.outlines import Outline
from unclump.io.annotations.editable import EditableAnnotation
from unclump.io.annotations.masks import label_planes
from unclump.io.annotations.polygons import ellipse
from unclump.io.images.loading import LoadedImage
from unclump.report.palette import CYCLE, MAGENTA, WHITE, YELLOW, channel_colours
from unclump.viewer.correcting import on_planes, scores_of, unmarked

DOT_SIZE, DOUBTFUL_ENLARGEMENT = 6.0, 1.9  # in pixels, until the cells' size is known
SMALLEST_DOT = 4  # pixels, both of the image and, however far it is zoomed out, of the screen
TOOLS = {"dots": "add", "outlines": "add_polygon_lasso", "regions": "add_rectangle"}
OPACITIES = 0.5, 0.9  # of found cells that are filled in, and outlined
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
        self._kind: object = None
        self._is_setting = False
        self._visited = 0
        self._class = DEFAULT_CLASS
        self._had_dot = np.zeros(0, bool)
        self._diameter = 0.0
        viewer.scene.camera.events.zoom.connect(self._follow_zoom)

    def show(self, picture: LoadedImage, sketch: EditableAnnotation) -> None:
        """Layers are used again where they can be. Mesa may crash on drawing after a removal."""
        images = _images(picture)
        shape, size = picture.pixels.shape[:-1], picture.pixel_size_um
        is_calibrated = bool(size and (picture.z_step_um or len(shape) == 2))
        scale = ((picture.z_step_um, size, size) if is_calibrated else (1, 1, 1))[-len(shape) :]
        placed = {"scale": scale, "units": "µm" if is_calibrated else "pixel"}
        kind = [image["name"] for image in images], len(shape), is_calibrated
        if kind != self._kind or not all(layer in self.viewer.layers for layer in self._layers):
            self._add_layers(images, len(shape), placed)
        self._kind = kind
        for layer in self._layers:  # first, since napari does not follow a hidden layer's data
            layer.scale, layer.visible = scale, True
        for layer, image in zip(self._layers, images, strict=False):
            layer.data = image["data"]
            layer.reset_contrast_limits_range()
            layer.contrast_limits = image["contrast_limits"]
        self.cells.data = np.zeros((1,) * len(shape), np.uint8)
        self.outlines.current_edge_width = self.regions.current_edge_width = max(shape) / 400
        self.set_sketch(sketch)
        self.viewer.scale_bar.visible = is_calibrated
        self.viewer.reset_view()
        self._follow_zoom()

    def _follow_zoom(self) -> None:
        """Found cells are filled in where an outline would be thinner than the screen's pixels."""
        if self._layers and not self._is_setting:
            contour = int(self.viewer.scene.camera.zoom * self.cells.scale[-1] >= 1)
            if contour != self.cells.contour:
                self.cells.contour, self.cells.opacity = contour, OPACITIES[contour]
                self.restyle()

    def clear(self) -> None:
        self.found = None
        for layer in self._layers:
            layer.visible = False

    def _add_layers(self, images: list[dict[str, Any]], axes: int, placed: dict[str, Any]) -> None:
        viewer = self.viewer
        for layer in (layer for layer in self._layers if layer in viewer.layers):
            viewer.layers.remove(layer)
        self._layers = [viewer.add_image(**image, **placed) for image in images]
        drawn = {"ndim": axes, "features": {"class": np.zeros(0, object)}, **placed}
        nothing, hollow = np.zeros((1,) * axes, np.uint8), {"face_color": "transparent"}
        self.cells = viewer.add_labels(nothing, name="found", opacity=OPACITIES[1], **placed)
        self.cells.contour = 1
        self.regions = viewer.add_shapes(name="part", edge_color=YELLOW, **hollow, **drawn)
        self.outlines = viewer.add_shapes(name="outlines", edge_color="cyan", **hollow, **drawn)
        self.dots = viewer.add_points(name="dots", out_of_slice_display=axes == 3, **drawn)
        self.dots.canvas_size_limits = SMALLEST_DOT, self.dots.canvas_size_limits[1]
        self._layers += [self.cells, self.regions, self.outlines, self.dots]
        for layer in self.dots, self.outlines, self.regions:
            layer.events.data.connect(self._changed)

    def sketch(self) -> EditableAnnotation:
        outlines, regions = _rings(self.outlines), _rings(self.regions)
        return EditableAnnotation(
            dots=on_planes(np.array(self.dots.data, float)[:, ::-1]),
            classes=_classes(self.dots),
            outlines=list(outlines.values()),
            outline_classes=[_classes(self.outlines)[k] for k in outlines],
            regions=list(regions.values()),
        )

    def set_sketch(self, sketch: EditableAnnotation) -> None:
        self._is_setting = True
        self.dots.visible = self.outlines.visible = self.regions.visible = True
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
        self._class = name.strip() or DEFAULT_CLASS

    def relabel_selected(self) -> None:
        for layer in self.dots, self.outlines:
            self._label(layer, layer.selected_data)
        self._changed()

    def _label(self, layer: Any, indices: Iterable[int]) -> None:
        classes = np.array(_classes(layer), object)
        classes[list(indices)] = self._class
        layer.features = {"class": classes}

    def take(self, tool: str, mode: str | None = None) -> None:
        """Make one of the TOOLS' layers the active one."""
        layer = getattr(self, tool)
        if layer not in self.viewer.layers:  # the user deleted it, which deletes no mark
            self.viewer.add_layer(layer)
        self.viewer.layers.selection.active = layer
        layer.mode = mode or TOOLS[tool]

    def show_found(self, found: Objects, diameter: float, doubtful_score: float) -> None:
        self.found, self.dot_size = found, max(diameter / 3, SMALLEST_DOT)
        self._had_dot, self._diameter = np.zeros(len(found), bool), diameter
        lowest = np.quantile(found.scores, MOST_DOUBTFUL) if len(found) else 0
        self.doubtful_score = min(doubtful_score, float(lowest))
        labels = np.zeros(found.shape, np.min_scalar_type(len(found) + 1))
        planes = labels.reshape(-1, *found.shape[-2:])
        for plane, values in zip(planes, label_planes(_visible(found)), strict=True):
            plane[:] = values
        self.cells.data, self.cells.editable = labels, False
        self.restyle()

    def forget_found(self) -> None:
        self.found = None
        if self._layers:
            self.cells.data = np.zeros((1,) * self.cells.ndim, np.uint8)
            self.restyle()

    def note_corrected(self) -> None:
        """From now on, a found cell that loses its dot was rejected on purpose."""
        if self.found is not None:
            whole = replace(self.sketch(), regions=[])
            self._had_dot |= ~unmarked(whole, self.found, self._diameter)

    def overlooked(self) -> Objects | None:
        """The found cells that have no mark, and were not rejected."""
        if self.found is None:
            return None
        return self.found[unmarked(self.sketch(), self.found, self._diameter) & ~self._had_dot]

    def restyle(self) -> None:
        """Each class has a colour, and a doubtful dot is large, with a magenta ring."""
        sketch = self.sketch()
        self.classes = list(dict.fromkeys([*self.classes, *sketch.classes]))
        self.dots.current_size = self.dot_size
        if len(sketch.dots):
            is_doubtful = self._scores(sketch.dots) < self.doubtful_score
            self.dots.size = self.dot_size * np.where(is_doubtful, DOUBTFUL_ENLARGEMENT, 1)
            self.dots.border_width = 0.2
            colours = [CYCLE[self.classes.index(name) % len(CYCLE)] for name in sketch.classes]
            # Zoomed out, a dot is mostly rim, and a black one would hide it.
            rims = "black" if self.cells.contour else colours
            self.dots.face_color = colours
            self.dots.border_color = np.where(is_doubtful, MAGENTA, rims).tolist()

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
        self.take("dots", "select")
        self.dots.selected_data = {index}
        return f"Doubtful cell {turn + 1} of {len(order)}. Press Delete if it is none"

    def _scores(self, dots: Array) -> Array:
        return np.full(len(dots), np.inf) if self.found is None else scores_of(dots, self.found)

    def _changed(self, event: Any = None) -> None:
        action = str(getattr(event, "action", "changed"))
        if self._is_setting or action.endswith("ing"):  # such as "adding", before the fact
            return
        if action == "added":  # napari would copy the class of the mark that was selected last
            self._label(event.source, event.data_indices)
        if action == "removed":  # the next doubtful dot moves up into its place
            self._visited = max(self._visited - 1, 0)
        self._on_change()


def _images(picture: LoadedImage) -> list[dict[str, Any]]:
    """The arguments of `add_image`, for a colour picture or for each channel."""
    pixels, names = picture.pixels, picture.names
    middle = pixels[len(pixels) // 2] if pixels.ndim == 4 else pixels
    if not isinstance(pixels, np.ndarray):  # a large volume, which is read a plane at a time
        planes = map(dask.delayed(pixels.__getitem__), range(len(pixels)))
        pixels = dask.array.stack(
            [dask.array.from_delayed(p, middle.shape, middle.dtype) for p in planes]
        )
    if picture.is_colour and pixels.dtype == np.uint8:
        return [{"data": pixels, "name": "image", "rgb": True, "contrast_limits": (0, 255)}]
    colours = channel_colours(names, picture.colours) if len(names) > 1 else [WHITE]
    images = []
    for k, (name, colour) in enumerate(zip(names, colours, strict=True)):
        low, high = np.nanquantile(middle[..., k], [0.001, 0.999]).tolist()
        images.append(
            {
                "data": pixels[..., k],
                "name": f"channel {name}",
                "rgb": False,
                "contrast_limits": (low, high) if high > low else (0, 1),
                "colormap": {"name": f"tint {colour}", "colors": [(0, 0, 0, 1), (*colour, 1)]},
                "blending": "additive",
            }
        )
    return images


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
        outline or Outline(tuple(corner), square).within(found.shape)
        for outline, corner in zip(found.outlines, corners.tolist(), strict=True)
    )
    return replace(found, outlines=tuple(outlines))

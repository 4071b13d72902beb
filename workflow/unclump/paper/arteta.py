"""The four figures of Arteta et al. 2012."""

from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.ndimage import map_coordinates

from unclump.core.arrays import Array, values_at
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.imaging.scaling import rescale_points, scaled_shape
from unclump.methods.mser.candidates import extract_candidates
from unclump.methods.mser.plan import MserPlan
from unclump.paper.excerpts import Excerpt
from unclump.paper.experiments import Experiments
from unclump.paper.panels import DOT, PAGE_WIDTH, show_dots, show_image, trace, two_line_title
from unclump.paper.tables import published, scores
from unclump.regions.tree import Forest, dots_inside, node_outlines
from unclump.report.palette import GREEN, SKY
from unclump.report.plots import VARIANT_STYLES, plot_precision_recall

CELLS_IN_CLUMP = 3
LEAST_GROWTH = 1.6  # regions closer in area than this would be drawn on top of each other


def annotated_images(
    experiments: Experiments, excerpts: Mapping[str, Excerpt], outlined: bool
) -> Figure:
    """Figure 1 or, with the detected regions `outlined`, figure 3."""
    figure = Figure(figsize=(PAGE_WIDTH, 3))
    for axes, letter, (key, one) in zip(
        figure.subplots(1, 3), "abc", experiments.items(), strict=True
    ):
        show_image(axes, excerpts[key], two_line_title(letter, one))
        for outline in excerpts[key].found.outlined if outlined else []:
            trace(axes, outline, "black", 1.5)
            trace(axes, outline, SKY, 0.8)
        show_dots(axes, excerpts[key].example.truth.points)
    key_lines = [Line2D([], [], label="Annotated dot", **DOT)]
    key_lines += [Line2D([], [], color=SKY, label="Detected region (S+I)")] * outlined
    figure.legend(handles=key_lines, loc="outside lower center", ncols=2)
    return figure


def precision_recall(experiments: Experiments) -> Figure:
    """Figure 4. Published levels are drawn only on the images that they were measured on."""
    figure = Figure(figsize=(PAGE_WIDTH, 4.1))
    panels, keys = figure.subplots(2, 3, height_ratios=(2.2, 1.2))
    for axes, below, letter, (key, one) in zip(
        panels, keys, "abc", experiments.items(), strict=True
    ):
        variants = scores(one, "variants")
        plot_precision_recall(axes, scores(one, "precision_recall"), variants)
        if not one.stand_in:
            for name, level in published("arteta2012_f1")[1][key].items():
                _f1_level(axes, name, level)
        axes.set_title(two_line_title(letter, one))
        title = f"Within {variants[0]['match_radius']:g} px, {variants[0]['split']}"
        handles, _ = axes.get_legend_handles_labels()
        below.legend(
            handles=handles,
            title=title,
            loc="upper center",
            fontsize=7,
            title_fontsize=8,
            borderaxespad=0,
        )
        below.axis("off")
    return figure


def _f1_level(axes: Axes, name: str, level: float) -> None:
    """The line on which F1 equals `level`."""
    recall = np.linspace(level / (2 - level), 1)
    colour = VARIANT_STYLES[name][0] if name in VARIANT_STYLES else GREEN
    label = f"Published {name}, F1 {level:.3f}"
    axes.plot(recall, level * recall / (2 * recall - level), color=colour, lw=0.6, label=label)


def nested_regions(excerpt: Excerpt, plan: MserPlan, title: str) -> Figure:
    """Figure 2: a clump's intensity profile, nested regions and tree, in rescaled pixels."""
    part = next(extract_candidates(plan.normalise(excerpt.example.image), plan))
    forest, full = part.forest, excerpt.example.objects.shape
    dots = rescale_points(excerpt.example.objects.points, full, scaled_shape(full, plan.scale))
    forest = _clump(forest, dots_inside(forest, dots)[0])
    outlines = node_outlines(forest)
    regions = Objects.of(forest.levels.shape, outlines=outlines)
    dots = dots[values_at(regions.mask(-1), dots)]
    dots = dots[np.argsort(dots[:, np.ptp(dots, axis=0).argmax()])]
    span = np.ptp(forest.level) or 1
    colours = colormaps["plasma"](0.85 - 0.65 * (forest.level - forest.level.min()) / span)

    figure = Figure(figsize=(PAGE_WIDTH, 2.6))
    profile, picture, tree = figure.subplots(1, 3, width_ratios=(1.15, 1, 0.8))
    path = _path_through(dots, overshoot=0.9 * plan.diameter * plan.scale)
    _draw_profile(profile, forest, regions, path, colours)
    root, side = outlines[-1], min(max(outlines[-1].mask.shape) + 14, *regions.shape)
    corner = np.array([root.left + root.right - side, root.top + root.bottom - side]) // 2
    left, top = corner.clip(0, np.subtract(regions.shape[::-1], side))
    working = Excerpt(Example(part.image, regions), regions, (left, top, side))
    show_image(picture, working, f"(b) Nested regions, {title}")
    picture.plot(*path.T, "w--", linewidth=0.7)
    for outline, colour in zip(outlines, colours, strict=True):
        trace(picture, outline, colour, 1.2)
    show_dots(picture, dots)
    _draw_tree(tree, forest, regions.points[:, np.ptp(dots, axis=0).argmax()], colours)
    tree.set_ylim(profile.get_ylim())
    return figure


def _clump(forest: Forest, dots: Array) -> Forest:
    """A compact tree over a few dots, thinned to the dotted regions that can be told apart."""
    filled = forest.area / np.square((forest.box[:, 2:] - forest.box[:, :2]).max(axis=1) + 1)
    root = np.argmin(np.abs(dots - CELLS_IN_CLUMP) + 9 * (dots == 0) - filled)
    kept = np.zeros(len(dots), bool)
    above = np.zeros(len(dots), int)
    kept[root], above[root] = True, root
    for node in range(root - 1, -1, -1):
        if forest.start[node] < forest.start[root]:
            break
        up = above[forest.parent[node]]
        distinct = dots[node] < dots[up] or forest.area[node] * LEAST_GROWTH < forest.area[up]
        kept[node] = dots[node] > 0 and distinct
        above[node] = node if kept[node] else up
    return forest.keeping(kept)


def _path_through(dots: Array, overshoot: float) -> Array:
    """(m, 2) points a quarter of a pixel apart, on a line through the dots and a little beyond."""
    direction = dots[-1] - dots[0] + (1e-9, 0)
    step = overshoot * direction / np.linalg.norm(direction)
    corners = np.vstack([dots[0] - step, dots, dots[-1] + step])
    distance = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    along = np.arange(0, distance[-1], 0.25)
    return np.stack([np.interp(along, distance, values) for values in corners.T], axis=1)


def _draw_profile(
    axes: Axes, forest: Forest, regions: Objects, path: Array, colours: Array
) -> None:
    along = np.arange(len(path)) / 4
    levels = map_coordinates(forest.levels.astype(float), path.T[::-1], order=1, mode="nearest")
    axes.plot(along, levels, "k", linewidth=1)
    for node, colour in enumerate(colours):
        inside = values_at(regions.mask(node), path)
        axes.plot(along, np.where(inside, forest.level[node], np.nan), color=colour, linewidth=1.6)
    axes.set(
        title="(a) Profile along the dashed line", xlabel="Distance (pixels)", ylabel="Grey level"
    )


def _draw_tree(axes: Axes, forest: Forest, across: Array, colours: Array) -> None:
    """Each region at the height of its level, with leaves in their order along the profile."""
    leaves = np.setdiff1d(np.arange(len(across)), forest.parent)
    x = np.zeros(len(across))
    x[leaves] = across[leaves].argsort().argsort()
    for node in np.setdiff1d(np.arange(len(across)), leaves):
        x[node] = x[forest.parent == node].mean()
    for node, up in enumerate(forest.parent[:-1]):
        axes.plot(x[[node, node, up]], forest.level[[node, up, up]], color="0.4", linewidth=0.8)
    axes.scatter(x, forest.level, c=colours, s=28, zorder=3, edgecolors="k", linewidths=0.4)
    axes.set(title="(c) Their tree", xticks=[], xlim=(-0.6, len(leaves) - 0.4))
    axes.spines["bottom"].set_visible(False)

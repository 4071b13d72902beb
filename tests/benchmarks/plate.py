"""The workflow's cost over a plate: a dry run, and a real one beside a plain loop."""

import json
import re
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

from accuracy import trained
from figures import show
from projects import Project, parser

import unclump
from unclump.io.annotations.coco import _annotations
from unclump.io.annotations.fiji import write_rois
from unclump.io.tables import write_rows
from unclump.report.overlays import draw_overlay

load = cache(unclump.load)


def plate_project(count, source, options):
    """`count` images, which are HeLa's in turn."""
    model = {"load": str(source.folder / "results/models/model"), "predict": "plate"}
    config = {"datasets": {"plate": {"images": "plate/*.pgm"}}, "models": {"model": model}}
    project = Project(f"plate_{count}", config, options)
    originals = sorted(source.folder.glob("resources/downloads/hela/*/*.pgm"))
    (project.folder / "plate").mkdir()
    for index in range(count):
        (project.folder / f"plate/{index:05}.pgm").hardlink_to(originals[index % len(originals)])
    return project


def one_image(folder, out, path):
    image = unclump.read_image(path)
    found = load(folder).predict(image)
    write_rois(out / f"{path.stem}.zip", found)
    if int(path.stem) < 48:
        draw_overlay(image, found, ["object"]).save(out / f"{path.stem}.png", compress_level=2)
    table = unclump.measure(found, image, load(folder).plan.diameter)
    masks = list(_annotations(found, 1, lambda _: 0, before=0))
    return table.round(4).to_dict("records"), json.dumps(masks)


def plain_loop(project, model):
    started, out = time.perf_counter(), project.folder / "loop"
    out.mkdir()
    paths = sorted((project.folder / "plate").iterdir())
    with ProcessPoolExecutor(project.cores) as pool:
        rows, masks = zip(
            *pool.map(partial(one_image, model, out), paths, chunksize=20), strict=True
        )
    write_rows(out / "counts.csv", [{"count": len(objects)} for objects in rows])
    write_rows(out / "objects.csv", [row for objects in rows for row in objects])
    (out / "instances.json").write_text(",".join(masks))
    return time.perf_counter() - started


def main():
    options = parser(__doc__).parse_args()
    source, *_ = trained("mser", "hela", 0, options)
    project = plate_project(10_000, source, options)
    time.sleep(2)  # until the files' digests may be remembered
    first, repeated = (project.run("--dry-run", "--quiet", "rules")[0] for _ in range(2))
    jobs = re.findall(r"^total +(\d+)", (project.folder / "output.txt").read_text(), re.MULTILINE)
    show(10_000, {"first dry run s": first, "repeated s": repeated, "jobs": jobs[-1]})
    for count in (200, 2000):
        project = plate_project(count, source, options)
        seconds, memory = project.run()
        loop = plain_loop(project, source.folder / "results/models/model")
        row = {"workflow s": seconds, "loop s": loop, "ratio": seconds / loop}
        show(count, row | {"largest job GiB": memory})
        shutil.rmtree(project.folder)

"""python -m contenders train NAME FOLDER CONTEST SECONDS, or predict NAME FOLDER IMAGES OUT"""

import logging
import sys
import time
from importlib import import_module
from pathlib import Path

from contenders.contest import Contest
from unclump.io.archives import pack_objects, read_records, write_records


def train(contender, folder, contest, seconds):
    contest = Contest.read(contest)
    started = time.perf_counter()
    contender.train(contest, folder, float(seconds))
    (folder / "seconds.txt").write_text(f"{time.perf_counter() - started:.0f}")


def predict(contender, folder, images, out):
    """From an image in memory to its objects. The first call, which warms up, is not timed."""
    find = contender.load(folder)
    images = [record["image"] for record in read_records(images, ["image"])]
    find(images[0])

    def timed(image):
        started = time.perf_counter()
        found = find(image)
        return {"seconds": time.perf_counter() - started} | pack_objects(found)

    write_records(Path(out), list(map(timed, images)))


logging.basicConfig(format="%(message)s")
logging.getLogger("unclump").setLevel(logging.INFO)
step, name, folder, *rest = sys.argv[1:]
{"train": train, "predict": predict}[step](import_module(f"contenders.{name}"), Path(folder), *rest)

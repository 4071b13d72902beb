"""The whole workflow on stacks of up to 200 × 2048 × 2048 voxels: its time, and its largest job."""

import numpy as np
import tifffile
from figures import show
from projects import SCRATCH, Project, parser
from stacks import clicks, stack_of_cells

import unclump

BLOCK, LOOK = (50, 256, 256), {"z_step": 2.0, "width": 24}
SHAPES = [(200, 1024, 1024), (200, 2048, 2048)]
MODEL = SCRATCH / "models/large_stack"


def write_stack(path, block, shape):
    """Mirrored copies of one block, a plane at a time."""
    pads = [(0, side - own) for side, own in zip(shape, BLOCK, strict=True)]
    depths = np.pad(np.arange(BLOCK[0]), pads[0], "symmetric")
    planes = (np.pad(block[z, ..., 0], pads[1:], "symmetric") for z in depths)
    tifffile.imwrite(path, planes, shape=shape, dtype=block.dtype, metadata={"axes": "ZYX"})


def main():
    options = parser(__doc__).parse_args()
    if not (MODEL / "model.json").exists():
        example = stack_of_cells(0, BLOCK, **LOOK)
        unclump.train([example.image], [clicks(example.objects)], steps=300).save(MODEL)
    block = stack_of_cells(1, BLOCK, **LOOK)
    config = {
        "datasets": {"d": {"images": "stack.tif", "stack": "volume"}},
        "models": {"m": {"load": str(MODEL), "predict": "d"}},
    }
    for shape in SHAPES:
        project = Project("large_stack", config, options)
        write_stack(project.folder / "stack.tif", block.image, shape)
        seconds, gibibytes = project.run()
        (project.folder / "stack.tif").unlink()
        row = {"s": seconds, "ns per voxel": 1e9 * seconds / np.prod(shape)}
        row |= {"GiB": gibibytes, "found": project.table("predictions/m/d/counts.csv")[0]["count"]}
        row["true"] = len(block.objects) * np.prod(shape) // np.prod(BLOCK)
        show(" × ".join(map(str, shape)), row)

"""Runs a benchmark by name. Run these by hand, on an idle machine.

    python3 do benchmark peers [DATASET[/PEER] ...] [--pretrained] [--resolution SHARE] [--cores N]
    python3 do benchmark accuracy METHOD DATASET [--seed N ...] [--mirror FOLDER] [--cores N]
    python3 do benchmark fields [METHOD/DATASET ...] [--keep] [--mirror FOLDER] [--cores N]
    python3 do benchmark outlines [METHOD/DATASET[/OUTLINES] ...] [--keep] [--mirror FOLDER]
    python3 do benchmark no_clicks [DATASET ...] [--mirror FOLDER]
    python3 do benchmark curves [--keep] [--mirror FOLDER] [--cores N]
    python3 do benchmark busy [library] [workflow] [window]
    python3 do benchmark markers [--keep] [--mirror FOLDER]
    python3 do benchmark whole_cells FOLDER [--split development]
    python3 do benchmark foci [--mirror FOLDER]
    python3 do benchmark intervals [TRIALS]
    python3 do benchmark next_images [--mirror FOLDER] [--cores N]
    python3 do benchmark partial_reads
    python3 do benchmark mser_speed [--mirror FOLDER]
    python3 do benchmark heatmap_speed [--keep] [--mirror FOLDER] [--cores N]
    python3 do benchmark plate [--mirror FOLDER]
    python3 do benchmark large_image
    python3 do benchmark volumes [TOOL/DATASET ...] [--keep] [--mirror FOLDER]
    python3 do benchmark large_stack
    python3 do benchmark slide [--side PIXELS] [--images FOLDER] [--mirror FOLDER] [--cores N]
    python3 do benchmark clicks [--mirror FOLDER]
    xvfb-run python3 do benchmark window_speed [--mirror FOLDER]
    xvfb-run python3 do benchmark features [command] [Python] [window] [--sizes small large]
    python3 do benchmark whole_run [--mirror FOLDER]
    python3 do benchmark isoo_speed [--side PIXELS] [--keep]
    python3 do benchmark small_run [--methods METHOD ...] [--rounds N] [--cores N]
    python3 do benchmark million_cells [--tiles DOWN ACROSS]
    python3 do benchmark kills
    python3 do benchmark doc_tables

Each works in a project folder of its own under results/benchmarks, and prints its figures. It keeps
them in docs/benchmarks.csv, and writes the tables of docs/benchmarks.md again.
"""

import os
import sys
from importlib import import_module

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    os.environ["UNCLUMP_BENCHMARK"] = name = sys.argv.pop(1)
    import_module(name).main()
    import_module("doc_tables").main()

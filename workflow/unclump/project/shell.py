"""What every rule's shell command starts with."""

import shlex
import sys

from unclump import ROOT
from unclump.io.sheets import as_path
from unclump.settings import Settings

# Snakemake limits OpenMP and BLAS to a job's threads. These libraries have pools of their own.
ONE_THREAD = "NUMBA_NUM_THREADS=1 RAYON_NUM_THREADS=1 TIFFFILE_NUM_THREADS=1"


def shell_prefix(settings: Settings, uses_conda: bool) -> str:
    """Bash that defines the command `step`, which is `python -m unclump.steps`, and $MIRROR.

    These are no params, since moving the installation or the mirror must not rerun anything.
    """
    python = "python -s" if uses_conda else shlex.quote(sys.executable)
    package = shlex.quote(str(ROOT / "workflow"))
    mirror = shlex.quote(str(as_path(settings.mirror))) if settings.mirror else ""
    step = f'{ONE_THREAD} PYTHONPATH={package} {python} -P -m unclump.steps "$@"'
    return f"set -euo pipefail; MIRROR={mirror}; step() {{ {step}; }};"

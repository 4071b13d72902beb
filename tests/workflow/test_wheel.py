import site
import subprocess
import sys
import venv
from pathlib import Path

from support import rows_of, write
from unclump import ROOT
from unclump.datasets.demo import write_demo


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_init_and_run_work_from_a_wheel_outside_the_checkout(tmp_path):
    # The wheel is built from the source archive, so both must be complete.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    venv.create(tmp_path / "env")
    python, unclump = tmp_path / "env/bin/python", tmp_path / "env/bin/unclump"
    wheel = next(tmp_path.glob("*.whl"))
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    # Borrow this environment's libraries, without its link to the checkout.
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    write(packages / "zz_borrowed.pth", "\n".join(site.getsitepackages()))
    root = run(python, "-c", "import unclump; print(unclump.ROOT)", cwd=tmp_path)
    assert Path(root.strip()).parent == packages.resolve()

    project = tmp_path / "project"
    run(unclump, "init", project)
    write_demo("demo_cells", project / "samples.csv", train=2, test=1, size=128)
    run(unclump, "init", project)  # must keep the sheet
    with (project / "config/config.yaml").open("a") as config:
        config.write("    steps: 100\n")
    run(unclump, "run", "--cores", "2", cwd=project)
    assert float(rows_of(project / "results/evaluation/cells/annotated/summary.csv")[0]["F1"]) > 0.7

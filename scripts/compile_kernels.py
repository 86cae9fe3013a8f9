"""Compile a checkout's bytecode and kernels, side by side, so that no first command has to."""

import compileall
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from cellctl.examples import EXAMPLES
from cellctl.settings.loading import load_station

ROOT = Path(__file__).parents[1]
PACKAGES = ("cellctl", "drivers", "simulators")
WITH_KERNELS = ("cellctl/referencing", "cellctl/forming")


def referencing() -> None:
    from cellctl.referencing.inspect import Referencer

    (inspection,) = load_station(EXAMPLES / "referencing.yaml").inspections.values()
    Referencer(inspection).warm_up()


def forming() -> None:
    from cellctl.forming.inspect import FormingJudge

    (inspection,) = load_station(EXAMPLES / "forming.yaml").inspections.values()
    FormingJudge(inspection).warm_up()


def simulated_parts() -> None:
    from simulators.rig.parts import PartScenes
    from simulators.rig.plan import Scenario

    PartScenes(Scenario(pitch_mm=0.5), {}).numbered(0)


def drop_stale_kernels(folder: Path) -> None:
    """numba notices a change to a kernel's own file only, and not to those of the kernels that it calls."""
    changed = max(source.stat().st_mtime for source in folder.rglob("*.py"))
    for cached in folder.rglob("*.nb[ic]"):
        if cached.stat().st_mtime < changed:
            cached.unlink()


def main() -> None:
    print("Compiling the kernels...", file=sys.stderr)
    for folder in WITH_KERNELS:
        drop_stale_kernels(ROOT / folder)
    with ProcessPoolExecutor(3) as pool:
        jobs = [pool.submit(job) for job in (referencing, forming, simulated_parts)]
        for package in PACKAGES:
            compileall.compile_dir(ROOT / package, quiet=1)
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main()

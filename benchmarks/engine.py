"""What the engine itself costs: overhead, resuming, files, memory, scaling and start-up.

`--full` takes five times as many cells and longer runs, and some minutes.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FULL = "--full" in sys.argv
CELLS = 10_000 if FULL else 2000
TINY = {"model": "gaussian_mean", "reps": 100, "n_jobs": 1}
IN_PYTHON = """
import json, resource, sys, time
import simlab.study.results, simlab.study.study
start = time.perf_counter()
simlab.run(**eval(sys.argv[1]))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(json.dumps([time.perf_counter() - start, peak]))
"""
TWICE = """
import time, simlab
def mean(data):
    return data.mean(axis=0)
for seed in range(2):
    start = time.perf_counter()
    simlab.run(model="gaussian_mean", estimators=[mean], reps=1000, seed=seed, n_jobs=2)
    print(time.perf_counter() - start)
"""


def in_python(**settings):
    """Seconds and peak MiB of `simlab.run`, in a process of its own."""
    command = [sys.executable, "-c", IN_PYTHON, repr(settings)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def at_the_prompt(*arguments, program="simlab"):
    """Seconds from pressing return to the next prompt."""
    start = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name(program), *arguments], capture_output=True, check=True
    )
    return time.perf_counter() - start


def rows():
    """Each measure's name, value and target."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = (f"{scratch}/{number}" for number in range(100))
        small, _ = in_python(**TINY, n=range(1, CELLS // 10 + 1), out=next(folders))
        large, _ = in_python(**TINY, n=range(1, CELLS + 1), out=(out := next(folders)))
        yield (
            f"{CELLS:,} small cells, everything included",
            f"{1e3 * large / CELLS:.2f} ms a cell",
            "2 ms",
        )
        yield "Time at ten times the cells", f"{large / small:.1f}×", "10×"
        yield "Files for them", f"{len(list(Path(out).rglob('*.parquet')))}", f"far under {CELLS:,}"
        same = [f"{key}={value}" for key, value in TINY.items()]
        resumed = at_the_prompt(
            *same, f"n=[{','.join(map(str, range(1, CELLS + 1)))}]", f"out={out}"
        )
        yield "Resuming them, with start-up", f"{resumed:.1f} s", "5 s"

        grid = ["spectrum=polynomial", "p=4", "estimators=[pca]", "reps=32", f"out={next(folders)}"]
        grid += ["alpha={from:0.1,to:2,points:100}", f"n={{from:1e3,to:1e6,points:{CELLS // 100}}}"]
        first, again = at_the_prompt(*grid), at_the_prompt(*grid)
        yield f"{CELLS:,} cells of PCA at p=4, with their bounds", f"{first:.0f} s", ""
        yield "Resuming those", f"{again:.1f} s", "5 s"

        counts = (1e5, 1e7, 1e8) if FULL else (1e5, 1e7)
        peaks = [in_python(**TINY | {"reps": reps}, out=next(folders))[1] for reps in counts]
        for reps, peak in zip(counts, peaks, strict=True):
            yield f"Peak memory at {reps:.0e} replicates", f"{peak:.0f} MiB", "flat"

        long = {"spectrum": "polynomial", "p": 50, "d": 10, "n": 60, "estimators": ["pca"]}
        long["certify"] = False  # One cell's certified bound takes half a second on one core.
        in_python(**long, reps=100)
        one, two = (in_python(**long, reps=20 * CELLS, n_jobs=jobs)[0] for jobs in (1, 2))
        yield f"Two cores against one, on a run of {one:.0f} s", f"{one / two:.2f}×", "1.8×"

        printed = subprocess.check_output([sys.executable, "-c", TWICE])
        cold, warm = map(float, printed.split())
        yield "A user's estimator: a first run, then a second", f"{cold:.1f} s, {warm:.2f} s", ""

        for name, arguments, target in [
            ("`simlab --help`", ["--help"], "1.5 s"),
            ("A run with bounds only", ["estimators=[]"], "2.5 s"),
            ("`simlab` with no arguments, nothing stored", [], "5 s"),
        ]:
            seconds = [at_the_prompt(*arguments, f"out={next(folders)}") for _ in range(3)]
            yield name, f"{sorted(seconds)[1]:.1f} s", target


if __name__ == "__main__":
    for row in rows():
        print(*row, sep=" | ", flush=True)

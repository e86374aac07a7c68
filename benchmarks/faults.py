"""Plants one fault at a time in a copy of trialtest, and shows which selftest check catches it.

    python benchmarks/faults.py [TEXT …]

A fault in a kernel must be compiled, so all of them take some minutes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# By name: the file, a piece of it, and what takes its place.
FAULTS = {
    "a tie is not counted": (
        "inference/reference.py",
        "self.values >= self.observed - self._slack",
        "self.values > self.observed + self._slack",
    ),
    "rounding breaks ties": (
        "inference/reference.py",
        "self.observed - self._slack",
        "self.observed",
    ),
    "the +1 is left out": (
        "inference/reference.py",
        "int(np.count_nonzero(chosen)) / len(chosen)",
        "int(np.count_nonzero(chosen[1:])) / len(chosen[1:])",
    ),
    "the smaller tail is not doubled": ("inference/reference.py", "equal = 2 * min", "equal = min"),
    "an outcome is seen one patient early": (
        "designs/timing.py",
        "+ 1 + self.patients)",
        "+ 1 + max(self.patients - 1, 0))",
    ),
    "an island's weight is dropped": (
        "inference/sampler.py",
        "np.exp(log_masses - log_masses.max())",
        "np.ones(len(log_masses))",
    ),
    "the observed trial is not a particle": (
        "inference/sampler.py",
        "pin=island == 0",
        "pin=False",
    ),
    "a shift is not fed to the design": (
        "inference/nulls.py",
        "rewards=rewards(comparison, shifts))",
        "rewards=rewards(comparison, None))",
    ),
    "all analyses share a stream": (
        "inference/comparison.py",
        'stream("test", analysis.id)',
        'stream("test", "")',
    ),
    "kernel: the coin favours the larger arm": (
        "designs/biased_coin.py",
        "lead = state[0, b] - state[1, b]",
        "lead = state[1, b] - state[0, b]",
    ),
    "kernel: a particle's weight is dropped": (
        "compiled/drawing.py",
        "* scale * total",
        "* scale * where(total > 0.0, 1.0, 0.0)",
    ),
    "kernel: resampling loses the observed trial": (
        "engine/lockstep.py",
        "draws[0], pinned,",
        "draws[0], not weighted,",
    ),
    "kernel: resampling slights the observed trial's weight": (
        "compiled/particles.py",
        "(weights[0] if pinned else total / size)",
        "(total / size)",
    ),
}
FIRST_FAILURE = """
import trialtest
from pathlib import Path
from trialtest.selftest.suite import QUICK
assert Path(trialtest.__file__).is_relative_to(Path.cwd())
for requirement in QUICK:
    for check in requirement.checks:
        for each in check.readings():
            if not each.passed:
                print(f"{requirement.title}: {check.name}, {each.what}: {each.observed}")
                raise SystemExit
"""


def first_failure(folder):
    environment = {"NUMBA_CACHE_DIR": str(folder / "compiled"), "PYTHONDONTWRITEBYTECODE": "1"}
    line = [sys.executable, "-c", FIRST_FAILURE]
    return subprocess.check_output(
        line, cwd=folder, env=os.environ | environment, text=True
    ).strip()


def main(wanted):
    for file, right, _ in FAULTS.values():
        if (ROOT / "trialtest" / file).read_text(encoding="utf-8").count(right) != 1:
            sys.exit(f"{file} no longer holds {right!r} once. Update this fault.")
    missed = 0
    with tempfile.TemporaryDirectory() as name:
        package = Path(name).resolve() / "trialtest"
        fresh = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "trialtest", package, ignore=fresh)
        shutil.copytree(ROOT / "templates", package / "templates", ignore=fresh)
        if failure := first_failure(package.parent):
            sys.exit(f"The selftest fails without a fault: {failure}")
        print("| fault | first caught by |\n| --- | --- |")
        for fault, (file, right, wrong) in FAULTS.items():
            if wanted and not any(text in fault for text in wanted):
                continue
            original = (package / file).read_text(encoding="utf-8")
            (package / file).write_text(original.replace(right, wrong), encoding="utf-8")
            failure = first_failure(package.parent)
            (package / file).write_text(original, encoding="utf-8")
            print(f"| {fault} | {failure or '**not caught**'} |", flush=True)
            missed += not failure
    sys.exit(missed > 0)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Time and memory to read a trial, and to refuse input beyond each limit.

    python benchmarks/reading.py

Each case runs in a new process whose data segment is capped (Linux). All data are simulated.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

CAP = 2**30
PROTOCOL: dict[str, Any] = {
    "format": 1,
    "study": {"id": "READING"},
    "seed": 1,
    "arms": ["placebo", "active"],
    "data": {"subject": "subject", "order": "randomized", "arm": "arm"},
    "endpoints": {"change": {"type": "continuous", "column": "change", "better": "lower"}},
    "design": {"algorithm": "permuted-blocks", "block_sizes": [4], "strata": ["site", "sex"]},
    "analyses": [
        {
            "id": "primary",
            "endpoint": "change",
            "statistic": "studentized",
            "alternative": "less",
            "alpha": 0.025,
            "resamples": 9999,
        }
    ],
}
UNSTRATIFIED = {"algorithm": "permuted-blocks", "block_sizes": [4]}


def simulated(patients: int) -> Any:
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "subject": [f"01-701-{number:07}" for number in range(patients)],
            "randomized": np.datetime64("2020-01-01T00:00:00") + 61 * random.permutation(patients),
            "arm": random.choice(PROTOCOL["arms"], patients),
            "site": random.integers(100, 150, patients),
            "sex": random.choice(["F", "M"], patients),
            "age": random.integers(18, 90, patients),
            "baseline": random.normal(50, 10, patients).round(1),
            "change": random.normal(size=patients),
        }
    )


def write_workbook(frame: Any, path: Path) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(chain([frame.columns], frame.itertuples(index=False))):
            sheet.write_row(index, 0, row)


def cases(folder: Path) -> Iterator[tuple[str, str, Path]]:
    """Each case's name, protocol and data file."""
    valid, data = json.dumps(PROTOCOL), folder / "data.csv"
    simulated(1_000_000).to_csv(data, index=False)
    yield "CSV of a million rows", valid, data
    # With more columns, a million rows would exceed the limit on a workbook's unpacked size.
    workbook, columns = folder / "data.xlsx", ["subject", "randomized", "arm", "change"]
    write_workbook(simulated(1_000_000)[columns], workbook)
    yield "xlsx of a million rows", json.dumps(PROTOCOL | {"design": UNSTRATIFIED}), workbook
    simulated(20_000).assign(site=range(20_000)).to_csv(data, index=False)
    yield "20,000 levels", valid, data
    simulated(20_000).assign(site=[i // 2 for i in range(20_000)]).to_csv(data, index=False)
    yield "15,000 strata", valid, data
    data.write_text("subject,randomized,arm\n" + "1,1,active\n" * 6_000_000)
    yield "6 million rows", valid, data
    data.write_text("subject," + "x," * 30_000 + "\n")
    yield "30,000 columns", valid, data
    with data.open("wb") as file:
        file.truncate(2**31)
    yield "file of 2 GiB", valid, data
    yield "1,000 arms", json.dumps(PROTOCOL | {"arms": list(range(1000))}), data
    yield "10^12 resamples", valid.replace("9999", "1e12"), data
    yield "nesting 100,000 deep", "[" * 100_000, data
    doubling = (f"k{i + 1}: &{i + 1} [*{i}, *{i}]\n" for i in range(60))
    yield "aliases that double 60 times", "k0: &0 [x]\n" + "".join(doubling), data


def measure(protocol: str, data: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    from trialtest.data import read_trial
    from trialtest.errors import TrialtestError
    from trialtest.protocol.loader import load

    try:
        loaded = load(protocol)
        result = f"{read_trial(loaded.protocol, loaded.folder, data).patients:,} patients"
    except TrialtestError as error:
        result = f"refused: {str(error).replace(str(Path(data).parent), '')[:110]}"
    # getrusage would report the parent's peak, which a child inherits.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    print(f"{time.process_time():5.2f} s CPU {peak / 1024:5.0f} MiB  {result}")


def time_dataframe(repeats: int = 200) -> None:
    from trialtest.data import read_trial
    from trialtest.protocol.loader import load

    protocol, frame = load(PROTOCOL).protocol, simulated(500)
    read_trial(protocol, Path(), frame)
    start = time.process_time()
    for _ in range(repeats):
        read_trial(protocol, Path(), frame)
    milliseconds = (time.process_time() - start) / repeats * 1000
    print(f"{'DataFrame of 500 patients':30}{milliseconds:5.2f} ms CPU")


def main() -> None:
    time_dataframe()
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "protocol.yaml")
        for title, protocol, data in cases(Path(name)):
            path.write_text(protocol)
            print(f"{title:30}", end="", flush=True)
            subprocess.run([sys.executable, __file__, path, data], check=True)


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else main()

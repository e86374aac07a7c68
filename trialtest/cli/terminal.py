"""What the commands print. Users' text is never read as markup or as control codes."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from trialtest.text import printable

if TYPE_CHECKING:
    from trialtest.audit.outputs import Written
    from trialtest.summary.layout import Summary

DIFFERS, REFUSED = 1, 2
_SECONDS_BETWEEN_LINES = 30


def say(text: str = "", *, bold: bool = False, colour: str | None = None) -> None:
    shown = printable(text)
    typer.echo(typer.style(shown, bold=bold, fg=colour) if bold or colour else shown)


def warn(text: str) -> None:
    typer.echo(printable(text), err=True)


def say_written(summary: Summary, written: Written) -> None:
    for line, heading in summary.lines(min(shutil.get_terminal_size((100, 0)).columns, 100)):
        say(line, bold=heading)
    say()
    for path in written.files:
        say(f"Wrote {path}")
    for note in written.notes:
        warn(note)


@contextmanager
def progress(*, logs: bool = False) -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal. Elsewhere compilation is announced, since it looks like a hang, and
    with `logs` the progress now and then. A long job is announced in both cases."""
    from trialtest.engine.duration import LONG_JOB

    if not sys.stderr.isatty():
        announced, last = False, time.monotonic()

        def announce(label: str, share: float) -> None:
            nonlocal announced, last
            if label.startswith(LONG_JOB):
                warn(label)
            elif not announced and label.lower().startswith("compiling"):
                announced = True
                warn(label)
            elif logs and share and time.monotonic() - last > _SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                warn(f"{share:.0%} done ({label})")

        yield announce
        return

    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        SpinnerColumn,
        TaskProgressColumn,
        TextColumn,
        TimeElapsedColumn,
    )

    columns = (
        SpinnerColumn("line"),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True, emoji=False), transient=True) as bar:
        task = bar.add_task("Reading", total=1.0)

        def update_bar(label: str, share: float) -> None:
            if label.startswith(LONG_JOB):
                bar.console.print(label, markup=False, highlight=False)
            else:
                # Short of 1, or the clock would stop at the end of the first analysis.
                bar.update(task, description=printable(label), completed=min(share, 0.9999))

        yield update_bar

"""Qualifying an installation: selftest."""

from pathlib import Path
from typing import Annotated

import typer

from trialtest.cli.terminal import DIFFERS, progress, say, warn
from trialtest.errors import TrialtestError

TRIALS = 1200

commands = typer.Typer()


@commands.command()
def selftest(
    full: Annotated[
        bool, typer.Option("--full", help="Also measure type I error and coverage, by simulation.")
    ] = False,
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=200, max=10**7, help=f"For each case of --full. Default: {TRIALS}."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path(
        "reports", "selftest"
    ),
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", help="Processes for --full. Default: one a core, up to 8."),
    ] = None,
    no_pdf: Annotated[bool, typer.Option("--no-pdf", help="Write no PDF.")] = False,
) -> None:
    """Check this installation, and write a qualification record.

    Exit status 1 means that a check failed.
    """
    from trialtest.audit.outputs import check_folder
    from trialtest.engine.executor import check_workers
    from trialtest.selftest import operating, record, suite

    if trials and not full:
        raise TrialtestError("--trials belongs to the full form. Add --full.")
    check_workers(workers)
    check_folder(out)
    requirements, command = list(suite.QUICK), "trialtest selftest"
    if full:
        requirements += operating.requirements(trials or TRIALS)
        command += f" --full --trials {trials or TRIALS}"
    warn(f"Checking this installation. That takes {'some minutes' if full else 'a minute or two'}.")
    with progress() as show:
        done = suite.qualify(requirements, command, workers, show)
        show("Writing the record", 1.0)
        written = record.write_record(done, out, pdf=not no_pdf)
    for each in done.requirements:
        mark, colour = ("FAILED", "red") if each.failures else ("ok", None)
        say(
            f"{mark:<8}{each.title}: {each.count - len(each.failures)} of {each.count}",
            colour=colour,
        )
        for name, found in each.failures:
            say(f"{'':<10}{name}, {found.what}: expected {found.expected}, got {found.observed}")
    say()
    for path in written.files:
        say(f"Wrote {path}")
    for note in written.notes:
        warn(note)
    say("Passed." if done.passed else "FAILED: do not use this installation.", bold=True)
    if not done.passed:
        raise typer.Exit(DIFFERS)

"""Handing a run to a reviewer: verify, bundle."""

from pathlib import Path
from typing import Annotated

import typer

from trialtest.cli.options import AllowCode, Overwrite, RunFolder, TableFiles, Workers, tables
from trialtest.cli.terminal import DIFFERS, progress, say, warn

commands = typer.Typer()

MovedData = Annotated[
    Path | None,
    typer.Option("--data", metavar="FILE", help="The data or their folder, if they have moved."),
]
MovedProtocol = Annotated[
    Path | None, typer.Option("--protocol", metavar="FILE", help="The protocol, if it has moved.")
]

_MARKS = {"ok": ("ok", None), "note": ("note", "yellow"), "differs": ("DIFFERS", "red")}


@commands.command()
def verify(
    folder: RunFolder,
    data: MovedData = None,
    table: TableFiles = None,
    protocol: MovedProtocol = None,
    workers: Workers = None,
    allow_code: AllowCode = False,
    tsa_certificate: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A root certificate in PEM, to check the lock's time stamps."
        ),
    ] = None,
) -> None:
    """Check a run's hashes, repeat its analyses and its report, and compare.

    Exit status 1 means that something differs.
    """
    from trialtest.audit.verify import verify as verify_run

    with progress() as show:
        verification = verify_run(
            folder, tables(data, table), protocol, workers, show, allow_code, tsa_certificate
        )
    for finding in verification.findings.all:
        mark, colour = _MARKS[finding.status]
        say(f"{mark:<8}{finding}".replace("\n", "\n" + " " * 8), colour=colour)
    say()
    say(verification.conclusion, bold=True)
    if not verification.passed:
        raise typer.Exit(DIFFERS)


@commands.command()
def bundle(
    folder: RunFolder,
    with_data: Annotated[
        bool, typer.Option("--with-data", help="Include the patient data.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The archive. Default: DIR/bundle.zip.")
    ] = None,
    overwrite: Overwrite = False,
    data: MovedData = None,
    table: TableFiles = None,
    protocol: MovedProtocol = None,
    allow_code: AllowCode = False,
) -> None:
    """Pack a run, with all that it takes to verify it, in one archive."""
    from trialtest.audit.bundle import bundle as pack

    files = tables(data, table)
    packed = pack(
        folder,
        files,
        protocol,
        out,
        with_data=with_data,
        overwrite=overwrite,
        allow_code=allow_code,
    )
    say(f"Wrote {packed.path}:")
    for name in packed.names:
        say(f"  {name}")
    say(
        "It holds patient data."
        if with_data
        else "It holds no patient data; --with-data adds them."
    )
    for note in packed.notes:
        warn(note)

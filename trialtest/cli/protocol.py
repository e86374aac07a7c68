"""Writing a protocol: init, validate, schema."""

import json
from pathlib import Path
from typing import Annotated

import typer

from trialtest.cli.options import DataFile, DummyArms, ProtocolFile, TableFiles, tables
from trialtest.cli.terminal import say

commands = typer.Typer()


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path(),
) -> None:
    """Write a commented protocol that runs, with simulated data."""
    from trialtest.protocol.starter import write_starter

    path = write_starter(folder)
    say(f"Wrote {path} and its simulated data. Next: trialtest run {path}")


@commands.command()
def validate(
    protocol: ProtocolFile,
    with_data: Annotated[
        bool, typer.Option("--with-data", help="Also read and check the protocol's data.")
    ] = False,
    data: DataFile = None,
    table: TableFiles = None,
    dummy_arms: DummyArms = False,
) -> None:
    """Check a protocol and its lock, and on request its data.

    It computes no result and shows no patient's arm, so it is safe while the trial is blinded.
    """
    from trialtest.audit.lock import check_lock
    from trialtest.audit.meaning import meaning_of
    from trialtest.protocol.loader import load
    from trialtest.report import check_report

    loaded = load(protocol)
    check_report(loaded.protocol.report, loaded.folder)
    meaning = meaning_of(loaded.protocol, loaded.folder)
    lock = check_lock(loaded.path, meaning)
    files, patients = tables(data, table), None
    if with_data or files or dummy_arms:
        from trialtest.audit.blinding import check_blinded

        patients = check_blinded(
            loaded.protocol,
            loaded.folder,
            files,
            with_arms=not dummy_arms,
            with_design=not (dummy_arms or meaning.code),
        )
    say(f"{protocol} is valid, and {lock.status if lock else 'not locked'}.")
    if meaning.code:
        say(f"No code was run ({', '.join(meaning.code)}), so no assignment was checked.")
    if patients is None:
        say("The data were not read. To check them too, add --with-data.")
    else:
        say(f"The data fit it: {patients:,} patients{', arms not read' * dummy_arms}.")


@commands.command()
def schema() -> None:
    """Print the protocol's JSON Schema, for editors."""
    from trialtest.protocol.loader import json_schema

    typer.echo(json.dumps(json_schema(), indent=1))

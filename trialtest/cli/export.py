"""Tables for reprogramming: export results, export replays, export trial."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from trialtest.cli.options import (
    AllowCode,
    DataFile,
    DummyArms,
    Overwrite,
    ProtocolFile,
    RunFolder,
    TableFiles,
    tables,
)
from trialtest.cli.terminal import say
from trialtest.text import printable

commands = typer.Typer(
    help="Write results, replays or a simulated trial as CSV.", no_args_is_help=True
)

OutFile = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="Default: standard output.")
]


@commands.command()
def results(folder: RunFolder, out: OutFile = None, overwrite: Overwrite = False) -> None:
    """Write a run's results as a flat table."""
    from trialtest.audit import stored
    from trialtest.audit.exports import results_table
    from trialtest.audit.manifest import RESULTS
    from trialtest.results import StudyResults

    read = stored.read(StudyResults, folder if folder.is_file() else folder / RESULTS)
    _deliver([results_table(read)], out, overwrite)


@commands.command()
def replays(
    protocol: ProtocolFile,
    analysis: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: the first analysis.")
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, help="How many replays.")] = 1000,
    out: OutFile = None,
    overwrite: Overwrite = False,
    data: DataFile = None,
    table: TableFiles = None,
    dummy_arms: DummyArms = False,
    allow_code: AllowCode = False,
) -> None:
    """Write an analysis's first replays, with their statistics."""
    from trialtest.audit.exports import replay_table
    from trialtest.audit.lock import check_lock
    from trialtest.audit.meaning import meaning_of
    from trialtest.audit.permission import permit
    from trialtest.data import read_trial
    from trialtest.inference import build_dry_run_trial
    from trialtest.protocol.loader import load

    loaded = permit(load(protocol), allow_code)
    check_lock(loaded.path, meaning_of(loaded.protocol, loaded.folder))
    trial = read_trial(
        loaded.protocol, loaded.folder, tables(data, table), with_arms=not dummy_arms
    )
    if dummy_arms:
        trial = build_dry_run_trial(loaded.protocol, trial)
    chosen = analysis or loaded.protocol.analyses[0].id
    _deliver(replay_table(loaded.protocol, trial, chosen, count), out, overwrite)


@commands.command()
def trial(
    protocol: ProtocolFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")],
    scenario: Annotated[str | None, typer.Option(metavar="ID", help="Default: the first.")] = None,
    design: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: the protocol's own.")
    ] = None,
    number: Annotated[int, typer.Option(metavar="N", help="Which trial, from 1.")] = 1,
    overwrite: Overwrite = False,
    allow_code: AllowCode = False,
) -> None:
    """Write one simulated trial's data, and a protocol that analyses them."""
    from trialtest.audit.permission import permit
    from trialtest.audit.writing import WriteError, write_files
    from trialtest.protocol.loader import load
    from trialtest.simulation.export import PROTOCOL, export_trial
    from trialtest.simulation.study import prepare

    loaded = permit(load(protocol), allow_code, simulating=True)
    files = export_trial(prepare(loaded), scenario, design, number)
    files |= {script.name: script.source for script in loaded.protocol.setting().scripts}
    contents = {out / name: [content] for name, content in files.items()}
    if any(path.is_file() and path.samefile(protocol) for path in contents):
        raise WriteError(f"{protocol} would be replaced. Choose another folder.")
    write_files(contents, overwrite=overwrite)
    for path in contents:
        say(f"Wrote {path}")
    say(f"Next: trialtest run {out / PROTOCOL}")


def _deliver(chunks: Iterable[bytes], out: Path | None, overwrite: bool) -> None:
    from trialtest.audit.writing import write_file

    if out is not None:
        write_file(out, chunks, overwrite=overwrite)
        say(f"Wrote {out}")
    elif sys.stdout.isatty():
        for chunk in chunks:
            sys.stdout.write(printable(chunk.decode("utf-8-sig").replace("\r\n", "\n")))
    else:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()

"""Analysing a trial: run."""

from contextlib import nullcontext

import typer

from trialtest.cli.options import (
    AllowCode,
    DataFile,
    DummyArms,
    NoPdf,
    OutFolder,
    ProtocolFile,
    Scheduler,
    TableFiles,
    Workers,
    tables,
)
from trialtest.cli.terminal import progress, say_written

commands = typer.Typer()


@commands.command()
def run(
    protocol: ProtocolFile,
    data: DataFile = None,
    table: TableFiles = None,
    out: OutFolder = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    no_pdf: NoPdf = False,
    dummy_arms: DummyArms = False,
    allow_code: AllowCode = False,
) -> None:
    """Analyse a trial, and write its results and report.

    A different earlier result in DIR is kept, under DIR/earlier.
    """
    from trialtest.audit.blinding import mask_arms_in_errors
    from trialtest.audit.outputs import check_folder, default_folder
    from trialtest.audit.permission import permit
    from trialtest.audit.run import run as run_analyses
    from trialtest.audit.run import write_run
    from trialtest.protocol.loader import load
    from trialtest.summary.run import summarize_run

    loaded, files = permit(load(protocol), allow_code), tables(data, table)
    out = out or default_folder(loaded.protocol.study.id)
    check_folder(out)
    masking = mask_arms_in_errors(loaded.protocol) if dummy_arms else nullcontext()
    with masking, progress(logs=True) as show:
        done = run_analyses(
            loaded, files, workers, scheduler, show, dummy_arms=dummy_arms, output_directory=out
        )
        show("Writing the report", 1.0)
        written = write_run(done, out, pdf=not no_pdf)
    say_written(summarize_run(done), written)

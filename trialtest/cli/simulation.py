"""Before the trial: simulate."""

import typer

from trialtest.cli.options import AllowCode, NoPdf, OutFolder, ProtocolFile, Scheduler, Workers
from trialtest.cli.terminal import progress, say_written, warn

commands = typer.Typer()

INTERRUPTED = 130


@commands.command()
def simulate(
    protocol: ProtocolFile,
    out: OutFolder = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    no_pdf: NoPdf = False,
    allow_code: AllowCode = False,
) -> None:
    """Simulate a design, and write its operating characteristics.

    After an interruption, the same command goes on where it stopped.
    """
    from trialtest.audit import outputs, simulation
    from trialtest.audit.permission import permit
    from trialtest.protocol.loader import load
    from trialtest.summary.simulation import summarize_simulation

    loaded = permit(load(protocol), allow_code, simulating=True)
    out = out or outputs.default_folder(loaded.protocol.study.id)
    try:
        with progress(logs=True) as show:
            done = simulation.simulate(loaded, workers, scheduler, show, out)
            show("Writing the report", 1.0)
            written = simulation.write_simulation(done, out, pdf=not no_pdf)
    except KeyboardInterrupt:
        warn("Interrupted. The same command goes on from here.")
        raise typer.Exit(INTERRUPTED) from None
    if done.resumed:
        warn(f"Resumed after {done.resumed:,} trials.")
    say_written(summarize_simulation(done.results), written)

"""The command line. Each command imports what it needs when it runs, so that --help is quick."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from trialtest.cli import analysis, export, locking, protocol, regret, review, selftest, simulation
from trialtest.cli.terminal import REFUSED, warn
from trialtest.errors import TrialtestError
from trialtest.version import VERSION

INTERNAL_ERROR = 3

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for group in (protocol, simulation, analysis, locking, review, selftest, regret):
    app.add_typer(group.commands)
app.add_typer(export.commands, name="export")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"trialtest {VERSION}")
        raise typer.Exit


@app.callback(
    epilog="Exit status: 0 done, whether or not a null is rejected; 1 a check found a difference; "
    "2 the input was refused."
)
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Exact tests and intervals for adaptively randomized trials.

    `trialtest init` writes a protocol to start from.
    """


def main(arguments: list[str] | None = None) -> None:
    # On Windows, redirected output has an encoding that lacks most letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Or Python spends half a second at exit, searching the libraries' objects for garbage.
    atexit.register(gc.freeze)
    # It would search them again and again during the imports, too.
    gc.set_threshold(100_000, 20)
    try:
        app(arguments, prog_name="trialtest")
    except TrialtestError as error:
        warn(f"Error: {error}")
        sys.exit(REFUSED)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        warn(f"Error: {place}{error.strerror or error}. Check the path and free space.")
        sys.exit(REFUSED)
    except MemoryError:
        warn("Error: out of memory. Close other programs, or use fewer --workers.")
        sys.exit(REFUSED)
    except Exception as error:
        if os.environ.get("TRIALTEST_DEBUG"):
            raise
        # Python's own status would be 1, which here means that a check found a difference.
        warn(
            f"Error: a fault in trialtest {VERSION}: {type(error).__name__}: {error}\n"
            "Please report it. Set TRIALTEST_DEBUG=1 to see where it arose."
        )
        sys.exit(INTERNAL_ERROR)

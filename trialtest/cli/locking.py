"""Fixing a protocol: lock, amend, timestamp."""

from pathlib import Path
from typing import Annotated

import typer

from trialtest.cli.options import Overwrite, ProtocolFile
from trialtest.cli.terminal import say, warn
from trialtest.errors import TrialtestError

commands = typer.Typer()
timestamp_commands = typer.Typer(
    no_args_is_help=True, help="Prove a lock's date with an RFC 3161 time stamp."
)
commands.add_typer(timestamp_commands, name="timestamp")

_QUOTE = (
    "Quote it in the analysis plan or a registry: only a dated record elsewhere proves the date."
)
_EPOCH_IGNORED = "SOURCE_DATE_EPOCH is ignored: a lock is dated by the system clock."


@commands.command()
def lock(
    protocol: ProtocolFile,
    unblinded: Annotated[
        bool,
        typer.Option("--unblinded", help="Record that someone has already seen unblinded data."),
    ] = False,
    reason: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="With --unblinded: why it was not locked before."),
    ] = None,
) -> None:
    """Fix a protocol before the data are seen, and print its hash."""
    from trialtest.audit import clock
    from trialtest.audit.lock import lock_path
    from trialtest.audit.locking import lock_protocol
    from trialtest.audit.meaning import meaning_of
    from trialtest.protocol.loader import load

    if unblinded != (reason is not None):
        raise TrialtestError("--unblinded and --reason TEXT must be given together.")
    loaded = load(protocol)
    path = lock_path(protocol)
    already = "already " * path.exists()
    locked = lock_protocol(protocol, meaning_of(loaded.protocol, loaded.folder), reason)
    if clock.is_overridden():
        warn(_EPOCH_IGNORED)
    say(f"{protocol} is {already}{locked.status}. Keep {path.name} beside it.")
    say(f"Protocol hash: {locked.latest.protocol_sha256}", bold=True)
    say(_QUOTE)


@commands.command()
def amend(
    protocol: ProtocolFile,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the protocol was changed.")],
    author: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who decided it. Default: your login name.")
    ] = None,
    unblinded: Annotated[
        bool | None,
        typer.Option(
            "--unblinded/--blinded",
            help="Whether anyone had seen unblinded data. Default: unblinded if a run with real "
            "arms is known, otherwise not stated.",
        ),
    ] = None,
) -> None:
    """Record a change to a locked protocol.

    Edit the protocol first. An amendment cannot be withdrawn, and every report lists it.
    """
    from trialtest.audit import clock
    from trialtest.audit.locking import amend_protocol
    from trialtest.audit.meaning import meaning_of
    from trialtest.protocol.loader import load

    loaded = load(protocol)
    meaning = meaning_of(loaded.protocol, loaded.folder)
    amended = amend_protocol(protocol, meaning, reason, author, unblinded)
    entry = amended.lock.latest
    if clock.is_overridden():
        warn(_EPOCH_IGNORED)
    say(f"Recorded amendment {len(amended.lock.entries) - 1}, by {entry.author}:")
    for change in amended.changes:
        say(f"  {change}")
    seen = {True: "yes", False: "no", None: "not stated (--blinded or --unblinded states it)"}
    evidence = f" ({amended.prior_run})" if amended.prior_run else ""
    say(f"Anyone unblinded: {seen[entry.unblinded]}{evidence}")
    say(f"Protocol hash:  {entry.protocol_sha256}")
    say(f"Amendment hash: {entry.sha256}", bold=True)
    say(_QUOTE)


@timestamp_commands.command("request")
def request_timestamp(
    protocol: ProtocolFile,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The request to write, such as lock.tsq.")
    ],
    overwrite: Overwrite = False,
) -> None:
    """Write a time stamp request for the lock's latest entry. It holds only a hash."""
    from trialtest.audit.lock import check_lock, entry_name
    from trialtest.audit.locking import require_lock
    from trialtest.audit.meaning import meaning_of
    from trialtest.audit.timestamps import build_request
    from trialtest.audit.writing import write_file
    from trialtest.protocol.loader import load

    # An edit that is not amended yet would be missing from what the authority signs.
    loaded = load(protocol)
    check_lock(protocol, meaning_of(loaded.protocol, loaded.folder))
    locked = require_lock(protocol)
    write_file(out, [build_request(locked.latest.encode_content())], overwrite=overwrite)
    say(f"Wrote {out}, for {entry_name(len(locked.entries) - 1)} (hash {locked.latest.sha256}).")
    say("Send it to a time stamp authority, then store the reply:")
    say(f"  trialtest timestamp attach {protocol} REPLY --tsa-certificate FILE")


@timestamp_commands.command("attach")
def attach_timestamp(
    protocol: ProtocolFile,
    reply: Annotated[Path, typer.Argument(metavar="REPLY", help="The authority's reply (.tsr).")],
    tsa_certificate: Annotated[
        Path, typer.Option(metavar="FILE", help="The authority's root certificate, in PEM.")
    ],
) -> None:
    """Check a time stamp authority's reply, and store it in the lock."""
    from trialtest.audit import locking
    from trialtest.audit.lock import entry_name

    index, timestamp = locking.attach_timestamp(protocol, reply, tsa_certificate)
    say(f"Attached: {entry_name(index)} existed by {timestamp.format_time()}.")

"""Judging a policy in hindsight: regret."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from trialtest.cli.terminal import say
from trialtest.errors import DataError
from trialtest.text import one_line

commands = typer.Typer()


@commands.command()
def regret(
    rewards: Annotated[
        Path, typer.Argument(metavar="REWARDS", help="A row a step, and a named column an arm.")
    ],
    actions: Annotated[
        Path,
        typer.Argument(
            metavar="ACTIONS", help="A column of the arms played, or of probabilities for each."
        ),
    ],
    arm: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="An arm's column. May be repeated. Default: all but IDs."
        ),
    ] = None,
    played: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column of the arms played.")
    ] = None,
    count_from: Annotated[
        int | None,
        typer.Option(metavar="0|1", min=0, max=1, help="Arms are numbered, and this is the first."),
    ] = None,
    switches: Annotated[
        int, typer.Option(metavar="M", min=0, help="The switches that tracking regret allows.")
    ] = 1,
    decimal: Annotated[
        Literal[".", ","] | None,
        typer.Option(metavar=".|,", help="The decimal mark, where 1.234 or 1,234 is ambiguous."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Compute a policy's regret on a table of rewards. Higher is better."""
    from trialtest.policy import files, regrets
    from trialtest.protocol.source import Table
    from trialtest.report.numbers import verbatim

    options = Table(decimal=decimal)
    arms, table = files.read_rewards(rewards, arm or (), options)
    choices = files.read_actions(actions, arms, played, count_from, options)
    if len(choices) != len(table):
        raise DataError(
            f"{rewards} has {len(table):,} steps, and {actions} has {len(choices):,}. Give both a "
            "header row, and then one row a step."
        )
    found = regrets.regret(table, choices, switches=switches)
    best = arms[found.best_arm]
    if as_json:
        typer.echo(json.dumps(found.to_dict() | {"arms": arms, "best_arm": best}, indent=1))
        return
    say(one_line(f"{found.steps:,} steps; arms {', '.join(arms)}"), bold=True)
    for label, value, meaning in (
        ("Total reward", found.total, "in expectation" if choices.ndim == 2 else ""),
        ("External regret", found.external, f"against always {one_line(best)}"),
        ("Internal regret", found.internal, "against replacing one arm by another"),
        ("Swap regret", found.swap, "against replacing each arm by another"),
        ("Tracking regret", found.tracking, f"against a sequence; switches allowed: {switches:,}"),
    ):
        say(f"  {label:<16}{verbatim(float(f'{value:.9g}')):>12}  {meaning}".rstrip())

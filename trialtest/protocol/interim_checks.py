"""Checks of the `interim` section, and of the analyses that it governs."""

from collections.abc import Iterator
from itertools import pairwise

from trialtest.errors import Problem
from trialtest.protocol.interim import CUT_OFFS, Interim
from trialtest.protocol.model import Protocol
from trialtest.protocol.names import unknown
from trialtest.protocol.stopping import (
    can_replay_looks,
    is_stagewise,
    monitor_of,
    rule_analyses,
    stopping_endpoints,
)
from trialtest.statistics import STATISTICS

# A spending function's boundaries are on the scale of a standard normal statistic.
_NOT_STANDARDIZED = ("mean-difference", "treated-sum", "correlation", "f", "model", "custom")
_LEAST_STEP = 0.0001


def misnamed_in_looks(protocol: Protocol) -> Iterator[Problem]:
    """The other checks of looks can be made only when there is none."""
    if (interim := protocol.interim) is None:
        return
    analyses, endpoints = [each.id for each in protocol.analyses], protocol.endpoints
    yield from unknown(("monitors",), "analysis", interim.monitors, analyses)
    yield from unknown(("statistic",), "statistic", interim.statistic, STATISTICS)
    yield from unknown(
        ("futility", "statistic"), "statistic", interim.futility.statistic, STATISTICS
    )
    yield from unknown(("futility", "endpoint"), "endpoint", interim.futility.endpoint, endpoints)
    for name in interim.delay:
        yield from unknown(("delay", name), "endpoint", name, endpoints)
    for index, look in enumerate(interim.looks):
        for name, snapshot in look.as_it_stood.items():
            for each in (name, snapshot):
                yield from unknown(
                    ("looks", index, "as_it_stood", name), "endpoint", each, endpoints
                )


def interim_problems(protocol: Protocol) -> Iterator[Problem]:
    if (interim := protocol.interim) is None:
        return
    own = (*_cut_offs(interim), *_boundaries(interim), *_statistics(protocol, interim))
    yield from (each.under("interim") for each in (*own, *_endpoints(protocol, interim)))
    for index, analysis in enumerate(protocol.analyses):
        key = ("analyses", index)
        for name, stated in (
            ("shuffle", analysis.shuffle),
            ("condition_on", analysis.condition_on),
            ("two_sided", analysis.two_sided == "absolute"),
        ):
            if stated:
                yield Problem((*key, name), "This cannot be combined with looks. Remove it.")
        monitored = analysis.id == interim.monitors
        if monitored and can_replay_looks(protocol, analysis) != is_stagewise(protocol, analysis):
            other = min(stopping_endpoints(protocol) - {analysis.endpoint})
            yield Problem(
                (*key, "endpoint"),
                f"The trial must stop on {other!r}, so a replay tests that neither endpoint is "
                "affected. Say `null_hypothesis: joint` if that is meant, or remove `binding`.",
            )


def _cut_offs(interim: Interim) -> Iterator[Problem]:
    for index, look in enumerate(interim.looks):
        if len(look.cut_offs) > 1 or not (look.cut_offs or index + 1 == len(interim.looks)):
            yield Problem(("looks", index), f"Give one cut-off: {', '.join(CUT_OFFS)}.")
    for key in CUT_OFFS:
        stated = [(i, getattr(look, key)) for i, look in enumerate(interim.looks)]
        for (_, earlier), (index, later) in pairwise(each for each in stated if each[1]):
            if later <= earlier:
                yield Problem(("looks", index, key), "List the looks in order, each once.")
    if interim.reached and interim.reached > len(interim.looks):
        yield Problem(("reached",), f"There are only {len(interim.looks)} looks.")


def _boundaries(interim: Interim) -> Iterator[Problem]:
    *earlier, last = interim.looks
    for key in ("efficacy", "futility", "futility_only", "as_it_stood"):
        if key in last.model_fields_set:
            yield Problem(
                ("looks", len(earlier), key),
                "The last look is the final analysis, which its p-value decides. Remove this, or "
                "add the final look.",
            )
    for index, look in enumerate(earlier):
        if look.efficacy is not None and (interim.spending or look.futility_only):
            other = "spending" if interim.spending else "futility_only"
            yield Problem(("looks", index, "efficacy"), f"Give either this or `{other}`.")
        elif look.futility is None and not interim.tests_efficacy(look):
            yield Problem(
                ("looks", index), "Nothing stops here. Give `efficacy`, `futility` or `spending`."
            )
    if all(look.futility is None for look in earlier) and interim.futility.model_fields_set:
        yield Problem(("futility",), "No look has a `futility` boundary. Give one, or remove this.")
    shares = [look.alpha_share for look in interim.looks]
    if any(share is not None for share in shares) and (
        None in shares or abs(sum(share or 0 for share in shares) - 1) > 1e-9
    ):
        yield Problem(("looks",), "Give every look an `alpha_share`, and make them sum to 1.")
    if interim.spending is None:
        if interim.alpha is not None:
            yield Problem(("alpha",), "This belongs to `spending`. Name one, or remove it.")
        return
    so_far = 0.0
    for index, fraction in enumerate(interim.fractions()):
        if fraction is None:
            yield Problem(
                ("looks", index, "information"),
                "Missing. Give it, or give the last look its planned count of the same kind.",
            )
        elif fraction < so_far + _LEAST_STEP - 1e-12:
            yield Problem(
                ("looks", index), f"Each look must add {_LEAST_STEP:g} of the information or more."
            )
        so_far = fraction or so_far


def _statistics(protocol: Protocol, interim: Interim) -> Iterator[Problem]:
    monitor = monitor_of(protocol)
    if monitor.question == "drift":
        yield Problem(("monitors",), "Name an analysis that compares arms.")
        return
    efficacy, futility = rule_analyses(protocol)
    for key, analysis in ((("statistic",), efficacy), (("futility", "statistic"), futility)):
        statistic, endpoint = analysis.definition, protocol.endpoints[analysis.endpoint]
        if analysis is monitor or (analysis is efficacy and key[0] == "futility"):
            continue
        if statistic.name == "custom" and not analysis.custom:
            yield Problem(key, f"Looks can read a custom statistic only as {monitor.id!r}'s own.")
        elif statistic.question == "drift" or (
            statistic.question == "pair" and len(protocol.compared(monitor)) > 2
        ):
            yield Problem(key, f"{statistic.name} does not compare the arms of {monitor.id!r}.")
        elif endpoint.type not in statistic.outcome_types or (
            statistic.reads_visits and not getattr(endpoint, "visits", ())
        ):
            yield Problem(
                key, f"{statistic.name} does not fit {analysis.endpoint!r}. Name another."
            )
        elif analysis is efficacy and statistic.question != monitor.question:
            yield Problem(key, f"Name a statistic for a {monitor.question}, as {monitor.id!r} has.")
        elif analysis.missing == "worst-rank" and statistic.name != "wilcoxon":
            yield Problem(key, f"{monitor.id!r} ranks missing outcomes, so only wilcoxon fits it.")
        elif analysis.margin is not None and endpoint.type != "continuous":
            yield Problem(key, "With this margin the looks read the analysis's own. Remove this.")
    pair = protocol.compared(monitor)
    two_sided = monitor.alternative == "two-sided" and monitor.question == "pair"
    needs_benefit = two_sided or futility.endpoint != monitor.endpoint
    if needs_benefit and len(pair) == 2 and pair[0] == protocol.arms[0] and not monitor.attribute:
        yield Problem(
            ("monitors",),
            f"These looks would take a lead of the control, {pair[0]!r}, for benefit. List the "
            f"control last in the `compare` of {monitor.id!r}, and first in `arms`.",
        )
    if interim.spending and efficacy.statistic in _NOT_STANDARDIZED:
        yield Problem(
            ("spending",),
            f"Its boundaries are for a z statistic, and {efficacy.statistic} is none. Name one, "
            "such as `studentized`, in `interim.statistic`.",
        )


def _endpoints(protocol: Protocol, interim: Interim) -> Iterator[Problem]:
    endpoints, monitored = protocol.endpoints, monitor_of(protocol).endpoint
    timed = endpoints[monitored].type == "time-to-event"
    for index, look in enumerate(interim.looks):
        if look.events and not timed:
            yield Problem(
                ("looks", index, "events"), f"{monitored!r} has no times. Use `outcomes`."
            )
        if look.outcomes and timed:
            yield Problem(("looks", index, "outcomes"), f"{monitored!r} has times. Use `events`.")
        for name, snapshot in look.as_it_stood.items():
            kinds = [
                (e.type, e.better, getattr(e, "visits", ()))
                for e in map(endpoints.get, (name, snapshot))
                if e
            ]
            if kinds[0] != kinds[1]:
                yield Problem(
                    ("looks", index, "as_it_stood", name),
                    f"Give {snapshot!r} the `type`, `better` and visits of {name!r}.",
                )
    times = [name for name, each in endpoints.items() if each.type == "time-to-event"]
    if times and interim.days_per_unit is None:
        yield Problem(
            ("days_per_unit",),
            f"Missing. A look censors {times[0]!r} at its cut-off, so give the days in one unit "
            "of its times: 1 for days, 30.4375 for months.",
        )
    units = {(endpoints[name].unit or "").casefold().removesuffix("s") for name in times} - {""}
    if len(units) > 1:
        yield Problem(
            ("days_per_unit",),
            f"This serves all times to an event, and {', '.join(times)} differ in their `unit`. "
            "Give them the same.",
        )
    # Run on the day with fewer outcomes and at the end with all, a look would be two tests.
    unstated = stopping_endpoints(protocol) - {*times, *interim.delay, protocol.design.steered_by}
    for name in sorted(unstated):
        if not all(
            name in look.as_it_stood or (look.outcomes and name == monitored)
            for look in interim.looks[:-1]
        ):
            yield Problem(
                ("delay", name),
                f"Missing. Say when a look knows {name!r}, as in `{{days: 28}}`, so that replays "
                "stop on the outcomes that it had. If at once, say `{patients: 0}`.",
            )
    for name in set(times) & set(interim.delay):
        yield Problem(("delay", name), "Times are censored at each cut-off. Remove this.")
    for name in sorted({monitored, interim.futility.endpoint or monitored}):
        if endpoints[name].imputed:
            yield Problem(
                ("monitors",), f"{name!r} was imputed afterwards. Name the outcomes that looks saw."
            )

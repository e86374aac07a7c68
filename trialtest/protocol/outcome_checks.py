"""Refuses an analysis whose population, or handling of missing outcomes, does not fit it."""

from collections.abc import Iterator

from trialtest.errors import Problem
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.model import Protocol
from trialtest.statistics import STATISTICS


def outcome_problems(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    for check in (_terms, _missing, _imputed, _tipping_point, _prediction):
        yield from check(protocol, analysis)


def _terms(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    endpoint, source = protocol.endpoints[analysis.endpoint], protocol.data
    own = [getattr(endpoint, key, None) for key in ("column", "time", "censored", "event")]
    for key in ("covariates", "strata"):
        for index, name in enumerate(getattr(analysis, key)):
            if source and name.casefold() == source.arm.casefold():
                yield Problem((key, index), "This is the arm, which the statistic adds. Remove it.")
            elif name.casefold() in (column.casefold() for column in own if column):
                yield Problem(
                    (key, index),
                    "This is the endpoint's own column. Adjust only for what was known before "
                    "randomization; for another endpoint's rows, write `ENDPOINT.COLUMN`.",
                )


def _missing(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    outcome_type = protocol.endpoints[analysis.endpoint].type
    if analysis.missing == "failure" and outcome_type not in ("binary", "ordinal"):
        cure = "Use `worst-rank` with `wilcoxon`." if outcome_type == "continuous" else "Remove it."
        yield Problem(("missing",), f"A {outcome_type} endpoint has no value for failure. {cure}")
    if analysis.missing != "worst-rank":
        return
    if analysis.statistic != "wilcoxon" or outcome_type == "binary":
        yield Problem(
            ("missing",),
            "`worst-rank` needs `statistic: wilcoxon`, and a continuous or ordinal endpoint. "
            "For a binary one, use `failure`.",
        )
    elif outcome_type == "continuous":
        for key in ("margin", "confidence_interval"):
            if getattr(analysis, key) is not None:
                yield Problem((key,), "A worst rank has no value to shift. Remove this.")


def _imputed(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    endpoint = protocol.endpoints[analysis.endpoint]
    if not endpoint.imputed:
        return
    if analysis.missing != "leave-out":
        yield Problem(("missing",), "The endpoint's missing outcomes are imputed. Remove this.")
    if STATISTICS[analysis.statistic].reads_visits or analysis.question == "drift":
        yield Problem(
            ("statistic",),
            f"{analysis.statistic} takes no imputed table. Use another, or the observed outcomes.",
        )
    rubin = "Take `method: asymptotic`, which pools the imputations by Rubin's rules"
    if analysis.method == "calibrated":
        yield Problem(("method",), f"Imputed outcomes cannot be simulated. {rubin}.")
    elif analysis.method == "replay" and not getattr(endpoint, "imputation_ignored_arm", False):
        yield Problem(
            ("method",),
            "A replay would take outcomes that were imputed from the arm for evidence, and reject "
            f"too often. {rubin}; or, if the imputation never saw the arm, say "
            "`imputation_ignored_arm: true` in the endpoint.",
        )
    elif analysis.method == "replay" and analysis.margin is not None:
        yield Problem(("margin",), f"Imputing without the arm favours no difference. {rubin}.")


def _tipping_point(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    request, endpoint = analysis.tipping_point, protocol.endpoints[analysis.endpoint]
    if request is None:
        return
    key = ("tipping_point",)
    if endpoint.type not in ("binary", "continuous") or analysis.question != "pair":
        yield Problem(key, "This needs a pair of arms, and a binary or continuous endpoint.")
    elif analysis.missing == "worst-rank" or analysis.null_hypothesis:
        yield Problem(key, "A worst rank, or a joint null, leaves no effect to shift. Remove this.")
    elif endpoint.type == "continuous" and analysis.statistic == "wilcoxon":
        yield Problem(
            key,
            "A shift of the missing outcomes moves a mean by a known amount, but not a rank sum. "
            "Request tipping_point in an analysis with `studentized` or `ancova`.",
        )
    elif endpoint.type == "continuous":
        if request.treated is None:
            yield Problem(
                (*key, "treated"),
                "Missing. List the shifts for the first compared arm's missing outcomes, such as "
                "[0, 1, 2, 4].",
            )
    elif endpoint.imputed:
        yield Problem(key, "Ask for this on the observed outcomes, not on an imputed table.")
    else:
        for arm in ("treated", "control"):
            if not all(0 <= rate <= 1 for rate in getattr(request, arm) or ()):
                yield Problem((*key, arm), "An event rate lies between 0 and 1.")


def _prediction(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    endpoint = protocol.endpoints[analysis.endpoint]
    if analysis.prediction_interval and (
        endpoint.type not in ("binary", "continuous")
        or endpoint.imputed
        or analysis.population
        or analysis.missing != "leave-out"
    ):
        yield Problem(
            ("prediction_interval",),
            "This needs the observed outcomes of a binary or continuous endpoint, without "
            "`population` or `missing`. Ask for it in such an analysis.",
        )

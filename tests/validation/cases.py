"""The validation grid: every statistic, interval and method, crossed with designs and outcomes."""

from itertools import cycle

from tests.validation.trials import Case

ASYMPTOTIC = {"method": "asymptotic"}
CALIBRATED = {"method": "calibrated"}
WEIGHTED = {"statistic": "propensity-weighted"}
STUDENTIZED = {"statistic": "studentized"}
SITE, COVARIATE = {"strata": ["site"]}, {"covariates": ["x"]}
RISK_RATIO, ODDS_RATIO = {"effect": "risk-ratio"}, {"effect": "odds-ratio"}

FIXED = ("blocks", "small", "3:1", "minimization", "small sites", "looks")
CHANGING = ("amended", "platform")
ADAPTIVE = ("thompson", "greedy")
SECONDARY = ("secondary", "secondary, each patient")


def _cross(designs, outcomes, analyses):
    """Every combination. An outcome is a name, or a name and a true effect."""
    for analysis in analyses:
        for design in designs:
            for outcome in outcomes:
                name, effect = (outcome, None) if isinstance(outcome, str) else outcome
                yield Case(design, name, analysis, effect)


def _rotate(designs, outcomes, analyses):
    """Every analysis under every design, with the outcomes in turn."""
    outcomes = cycle(outcomes)
    for analysis in analyses:
        for design in designs:
            yield from _cross([design], [next(outcomes)], [analysis])


def _list_continuous():
    shifts = ["score", ("skewed", 0.4), "floor", ("score", 1), ("normal", 0.5)]
    wilcoxon = {"statistic": "wilcoxon"}
    ancova = {"statistic": "ancova", **COVARIATE}
    yield from _cross(["blocks"], ["score", "floor", ("score", 1), ("floor", 2)], [wilcoxon])
    yield from _rotate(["small", "3:1", "amended", "thompson"], shifts, [wilcoxon])
    yield from _rotate(["small sites"], shifts, [wilcoxon | SITE, ancova | SITE])
    yield from _rotate(
        ["minimization", "platform", "greedy", "looks"], shifts, [STUDENTIZED, ancova]
    )
    others = ["mean-difference", "treated-sum", "correlation", "propensity-weighted"]
    yield from _rotate(["small", "thompson"], shifts, [{"statistic": name} for name in others])
    unequal = [("unequal variance", -0.5)]
    margin = {"margin": -0.5}
    yield from _cross(["3:1", "amended"], unequal, [STUDENTIZED | margin, ancova | margin])
    mixed = {"statistic": "mmrm-score", **COVARIATE}
    yield from _cross(["3:1"], [("visits, unequal variance", -0.5)], [mixed | margin])
    yield from _cross(["small"], [("visits", 0.5)], [mixed])
    weak = ["skewed", "unequal variance", "floor"]
    yield from _cross(["blocks", "small", "3:1"], weak, [STUDENTIZED | ASYMPTOTIC])
    weighted = ["blocks", "small", "3:1", *CHANGING, *ADAPTIVE, *SECONDARY]
    yield from _cross(weighted, weak, [WEIGHTED | ASYMPTOTIC])
    yield from _cross(["contextual"], ["skewed", "common"], [WEIGHTED | ASYMPTOTIC])
    model = {"statistic": "model", "model": {"form": "residuals", "estimator": "Ridge", "folds": 2}}
    yield from _cross(["3:1"], ["floor"], [model | COVARIATE])
    yield from _cross(ADAPTIVE, [("normal", 0.5)], [WEIGHTED | ASYMPTOTIC])
    yield from _rotate(["platform", "thompson"], shifts, [WEIGHTED | CALIBRATED])


def _list_binary():
    differences = ["rare", "common", ("near 1", -0.05)]
    weighted = ["3:1", *CHANGING, *ADAPTIVE, *SECONDARY]
    yield from _cross(weighted, differences, [WEIGHTED | ASYMPTOTIC])
    yield from _cross(["blocks", "small", "3:1", "looks"], differences, [STUDENTIZED | ASYMPTOTIC])
    cmh = {"statistic": "cmh", **SITE, **ASYMPTOTIC}
    logistic = {"statistic": "logistic-score", **COVARIATE, **ASYMPTOTIC}
    modelled = ["blocks", "small", "3:1", "small sites", "amended"]
    yield from _cross(modelled, differences, [cmh, logistic])
    for scale, ratio in ((RISK_RATIO, 1.5), (ODDS_RATIO, 2.5)):
        ratios = ["rare", ("common", ratio), ("rare", 2.0)]
        yield from _cross(["3:1"], ratios, [STUDENTIZED | ASYMPTOTIC | scale])
        yield from _cross(["thompson", "secondary"], ratios, [WEIGHTED | ASYMPTOTIC | scale])
        yield from _cross(["3:1", "small sites"], ratios, [cmh | scale, logistic | SITE | scale])
        yield from _rotate(["small", "platform"], ratios, [cmh | scale, logistic | scale])
        yield from _rotate(["3:1"], ratios, [STUDENTIZED | scale])
    yield from _rotate(["small", "3:1", "minimization", "thompson"], differences, [STUDENTIZED])
    yield from _cross(["amended"], ["rare"], [WEIGHTED | CALIBRATED])
    replayed = [{"statistic": "cmh", **SITE}, {"statistic": "logistic-score", **COVARIATE}]
    yield from _rotate(["minimization", "platform"], ["common", "rare", "near 1"], replayed)


def _list_others():
    designs = [*FIXED, *CHANGING]
    ordinal = {"statistic": "logistic-score", **SITE, **COVARIATE}
    levels = ["ordinal", ("ordinal", 2.5)]
    yield from _rotate(designs[1:], levels, [ordinal | ASYMPTOTIC])
    yield from _cross(["small sites"], levels[1:], [{"statistic": "wilcoxon", **SITE}, ordinal])
    yield from _rotate(["3:1", "amended"], levels[:1], [{"statistic": "cmh"}, ordinal])
    poisson = {"statistic": "poisson-score", **SITE}
    counts = ["count", ("count", 0.6), "rare count"]
    yield from _cross(["small", "3:1", "small sites", "amended"], counts, [poisson | ASYMPTOTIC])
    yield from _rotate(["minimization", "platform"], counts[::2], [poisson | COVARIATE])
    log_rank, times = {"statistic": "log-rank"}, ["time", ("time", 0.6), "rare time"]
    survival = ["small", "3:1", *CHANGING, *SECONDARY]
    yield from _cross(survival, times, [log_rank | ASYMPTOTIC])
    yield from _cross(["small sites"], times, [log_rank | SITE | ASYMPTOTIC])
    yield from _rotate(["minimization", "looks"], times[::2], [log_rank])


def _list_conduct():
    displacing = ["forced", "unavailable"]
    yield from _cross(displacing, ["normal", "common"], [WEIGHTED | ASYMPTOTIC])
    yield from _cross(displacing, ["time"], [{"statistic": "log-rank", **ASYMPTOTIC}])
    logistic = {"statistic": "logistic-score", **COVARIATE, **ASYMPTOTIC}
    yield from _cross(["reversed"], ["common"], [logistic, logistic | RISK_RATIO])
    yield from _cross(["commit"], ["common"], [STUDENTIZED])
    yield from _cross(["amended", "secondary"], ["unequal dropout"], [WEIGHTED | ASYMPTOTIC])
    grades = ["rare ordinal", ("rare ordinal", 3)]
    yield from _cross(["blocks", "3:1"], grades[:1], [{"statistic": "cmh", **ASYMPTOTIC}])
    yield from _cross(["3:1", "small sites"], grades[1:], [logistic | SITE])


CASES = [*_list_continuous(), *_list_binary(), *_list_others(), *_list_conduct()]

_NO_INTERVAL = {"confidence_interval": None}
_ALL_ARMS = {"compare": None, **_NO_INTERVAL}
# Tests without an effect, under their null.
OMNIBUS_CASES = [
    *_rotate(
        ["platform", "thompson"],
        ["floor", "rare", "score"],
        [{"statistic": "f", **_ALL_ARMS}, {"statistic": "max-t", **_ALL_ARMS}],
    ),
    *_cross(["small"], ["floor", "rare"], [{"statistic": "trend", **_NO_INTERVAL}]),
    *_cross(["contextual"], ["floor"], [{"statistic": "model", **COVARIATE, **_NO_INTERVAL}]),
]
PREDICTION_CASES = list(
    _rotate(
        ["small", "minimization", "3:1"],
        ["score", "skewed", "floor"],
        [{**STUDENTIZED, "prediction_interval": {"level": 0.95}, **_NO_INTERVAL}],
    )
)
# A tenth of the outcomes are missing, so a shift of −8 cancels the effect.
_TIPPING = {**STUDENTIZED, "tipping_point": {"treated": [-8]}, **_NO_INTERVAL}
TIPPING_CASES = list(_cross(["3:1"], [("normal", 0.8)], [_TIPPING, _TIPPING | ASYMPTOTIC]))

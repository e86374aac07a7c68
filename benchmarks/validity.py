"""Error rates, power and coverage on simulated trials: `python benchmarks/validity.py [NAME …]`."""

import sys
import time
from dataclasses import replace

import numpy as np
from scipy import stats
from simulated import BLOCKS, GREEDY, Setting

from trialtest.inference import analyze_trial
from trialtest.inference.analysis import run_test
from trialtest.inference.baselines import baselines
from trialtest.inference.confidence import confidence
from trialtest.inference.prediction import predict
from trialtest.inference.reference import at_most
from trialtest.selftest.catalogue import MINIMIZATION, NORMAL, adaptive

FLOORED = adaptive("thompson", min_probability=0.1)
FLOORED_NORMAL = {**FLOORED, **NORMAL}
ABSOLUTE = {"two_sided": "absolute"}
Z = {"statistic": "propensity-weighted"}
CALIBRATED = {**Z, "method": "calibrated"}
INTERVAL = {"confidence_interval": {"level": 0.95}}
DESIGNS = {
    "simple": ({"algorithm": "simple"}, False),
    "blocks": (BLOCKS, False),
    "random blocks": ({**BLOCKS, "block_sizes": [6, 12]}, False),
    "biased coin": ({"algorithm": "biased-coin", "p": 2 / 3}, False),
    "minimization": (MINIMIZATION, False),
    "play-the-winner": (adaptive("play-the-winner"), True),
    "ε-greedy": (GREEDY, False),
    "UCB, burn-in and floor": (adaptive("ucb", burn_in=10, min_probability=0.1), False),
    "Thompson, binary": (adaptive("thompson"), True),
    "Thompson, continuous": (adaptive("thompson", **NORMAL), False),
    "Thompson, batched": (
        {**FLOORED, "burn_in": 20, "update_every": 10, "delay": {"patients": 5}},
        True,
    ),
}


def show(label, values):
    values = np.array(values, float)
    print(f"  {label}: {values.mean():.4f} ± {values.std() / len(values) ** 0.5:.4f}", flush=True)


def run_named(studies):
    """Those that the command line names, or all."""
    for study in studies:
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            start = time.process_time()
            print(f"{study.__name__}: {study.__doc__}", flush=True)
            study()
            print(f"  ({time.process_time() - start:.0f} s)", flush=True)


def rejects(comparison):
    p_value = run_test(comparison)[1].tails.p_value(comparison.tail)
    return at_most(p_value, comparison.analysis.alpha)


def rejections(setting, trials, **analyses):
    rows = [list(map(rejects, each)) for each in setting.comparisons(trials, *analyses.values())]
    for label, column in zip(analyses, np.transpose(rows), strict=True):
        show(f"{label}, {trials} trials", column)


def ends(intervals):
    pairs = np.array([(each.lower, each.upper) for each in intervals], float)
    return np.nan_to_num(pairs[:, 0], nan=-np.inf), np.nan_to_num(pairs[:, 1], nan=np.inf)


def intervals(setting, trials, analysis):
    comparisons = [each for (each,) in setting.comparisons(trials, {**analysis, **INTERVAL})]
    return comparisons, *ends(
        confidence(c, c.analysis.confidence_interval).interval for c in comparisons
    )


def null():
    """Type I error at α = 0.05 under a strong trend, 100 patients."""
    for name, (design, binary) in DESIGNS.items():
        setting = Setting(design, (0.15, 0.15), 100, binary, 0.7 if binary else 3, 0.05)
        rejections(setting, 10_000, **{name: {"resamples": 199}})
    shuffled = {"resamples": 199, "shuffle": True}
    rejections(
        Setting(adaptive("ucb"), (0, 0), 100), 10_000, **{"UCB, shuffled, no trend": shuffled}
    )


def f():
    """Setting F: type I error."""
    setting = Setting(FLOORED, (0.2, 0.2), 150, True, 0.5)
    show("z test", [baselines(c)["z-test"].reject for (c,) in setting.comparisons(4000)])
    rejections(setting, 4000, in_order={}, shuffled={"shuffle": True})


def pair():
    """Type I error for two like arms beside a third that differs, under a trend."""
    few = {"resamples": 19, "alternative": "greater"}
    for name in (
        "random blocks",
        "minimization",
        "play-the-winner",
        "ε-greedy",
        "Thompson, binary",
    ):
        design, binary = DESIGNS[name]
        setting = Setting(design, (0.2, 0.2, 0.6) if binary else (0, 0, 2), 90, binary, 0.3)
        rejections(setting, 5000, **{name: {"resamples": 399}, "with 20 particles": few})
    setting = Setting(adaptive("ucb"), (0, 0, 1), 90, analysis={"shuffle": True})
    rejections(setting, 5000, **{"UCB, shuffled": {"resamples": 399}, "with 20 particles": few})


def a():
    """Setting A: power."""
    setting = Setting(GREEDY, (0, 3, 2), 100, analysis=ABSOLUTE)
    rejections(setting, 2000, shuffled={"shuffle": True}, in_order={})


def b():
    """Setting B: the 95% interval, counted on the integers −1 to 9."""
    setting = Setting(GREEDY, (0, 4, 2), 100, analysis={**ABSOLUTE, "shuffle": True})
    _, lower, upper = intervals(setting, 1000, {})
    grid = np.arange(-1, 10)[:, None]
    show("integers inside", ((grid >= lower) & (grid <= upper)).sum(axis=0))
    show("coverage", (lower <= 4) & (upper >= 4))


def c():
    """Setting C: power."""
    setting = Setting(FLOORED_NORMAL, (0, 0.4, 0.3), 500, analysis=ABSOLUTE)
    rejections(setting, 1000, exact={}, shuffled={"shuffle": True}, calibrated=CALIBRATED)


def d():
    """Setting D: the 95% prediction interval on the second arm."""
    request = {"prediction_interval": {"level": 0.95}}
    trials = Setting(FLOORED_NORMAL, (0, 0.2), 300).comparisons(1000, request)
    lower, upper = ends(predict(each, each.analysis.prediction_interval, 1) for (each,) in trials)
    print(f"  median length: {np.median(upper - lower):.3f}")
    show("unbounded", np.isinf(upper - lower))
    show("coverage", stats.norm.cdf(upper, 0.2) - stats.norm.cdf(lower, 0.2))


def e():
    """Setting E: the 95% interval for the risk difference."""
    comparisons, lower, upper = intervals(Setting(FLOORED, (0.3, 0.3), 150, True, 0.3), 1000, {})
    low, high = ends(baselines(each)["z-test"].confidence_interval for each in comparisons)
    show("coverage", (lower <= 0) & (upper >= 0))
    show("Newcombe's coverage", (low <= 0) & (high >= 0))
    show("length over Newcombe's mean", (upper - lower) / np.mean(high - low))


def rates():
    """How often the test behind the 95% risk difference interval rejects the true value."""
    setting = Setting(FLOORED, (0.2, 0.2), 2000, True, 0.5)
    rejections(setting, 1000, **{"F at 2,000 patients": CALIBRATED})
    for design, analysis in (
        (FLOORED, CALIBRATED),
        (BLOCKS, {**CALIBRATED, "statistic": "studentized"}),
    ):
        for pair in ((0.02, 0.02), (0.02, 0.1), (0.1, 0.3), (0.5, 0.5), (0.7, 0.4), (0.9, 0.9)):
            truth = {**analysis, "margin": pair[1] - pair[0], "resamples": 499}
            label = f"{design['algorithm']}, 150 patients, rates {pair}"
            rejections(Setting(design, pair, 150, True), 1000, **{label: truth})


def simple():
    """Lengths under simple assignment, over the usual intervals', for 400 normal outcomes."""
    setting = Setting({"algorithm": "simple"}, (0, 0.3), 400)
    request = {"prediction_interval": {"level": 0.95}, "resamples": 4000}
    comparisons, lower, upper = intervals(setting, 300, request)
    low, high = ends(baselines(each)["t-test"].confidence_interval for each in comparisons)
    show("confidence", (upper - lower) / (high - low))
    lower, upper = ends(predict(each, each.analysis.prediction_interval, 1) for each in comparisons)
    arms = [each.values_on(1) for each in comparisons]
    usual = [
        2 * stats.t.isf(0.025, len(y) - 1) * y.std(ddof=1) * (1 + 1 / len(y)) ** 0.5 for y in arms
    ]
    show("prediction", (upper - lower) / usual)


def long():
    """A like pair among three arms of 20,000 patients, under a trend: p should be uniform."""
    setting = Setting({**GREEDY, "epsilon": 0.3}, (0, 0, 0.02), 20_000, drift=0.3)
    analysis = {"alternative": "greater", "resamples": 399}
    references = [run_test(each)[1].references[0] for (each,) in setting.comparisons(300, analysis)]
    show("finite weights", [np.isfinite(each.weights).all() for each in references])
    for level in (0.05, 0.25, 0.5):
        show(f"p ≤ {level}", [each.tails.upper <= level for each in references])


def family():
    """Family-wise error at 0.05 in four arms, of which the last is effective, under a trend."""
    setting = Setting({**GREEDY, "epsilon": 0.5}, (0, 0, 0, 1), 120, drift=1)
    setting = replace(
        setting, analysis={"alternative": "greater", "resamples": 299, "baselines": []}
    )
    pairs = [{"compare": [arm, "A"], "statistic": "studentized"} for arm in "DCB"]
    for procedure in ("closed", "holm", "fixed-sequence"):
        families = [{"id": "f", "procedure": procedure, "analyses": ["a0", "a1", "a2"]}]
        results = [
            analyze_trial(protocol, trial).analyses
            for protocol, trial in setting.trials(2000, *pairs, multiplicity=families)
        ]
        show(f"{procedure}: error", [each["a1"].reject or each["a2"].reject for each in results])
        show(f"{procedure}: power", [each["a0"].reject for each in results])


STUDIES = [null, f, pair, a, b, c, d, e, rates, simple, long, family]

if __name__ == "__main__":
    run_named(STUDIES)

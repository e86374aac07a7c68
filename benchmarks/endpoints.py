"""Level, coverage and power for each type of endpoint, on simulated trials.

python benchmarks/endpoints.py [NAME …]
"""

from dataclasses import replace

import numpy as np
from scipy import special
from simulated import Setting
from validity import ends, rejects, run_named, show

from trialtest.engine.executor import Runner
from trialtest.engine.plan import lay_out
from trialtest.engine.sampling import draw_replays
from trialtest.engine.scheme import Scheme
from trialtest.inference.baselines import baselines
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import course_of
from trialtest.inference.confidence import confidence
from trialtest.protocol.loader import load
from trialtest.selftest.catalogue import MINIMIZATION, NORMAL, adaptive
from trialtest.trial import Outcome

VISITS = {"visit": "visit", "visits": [1, 2, 3, 4], "target_visit": 4, "table": "long"}
ENDPOINTS = {
    "y": {"type": "continuous", "column": "y"},
    "time": {"type": "time-to-event", "time": "time", "event": "died"},
    "visits": {"type": "continuous", "column": "v", **VISITS},
    "event": {"type": "binary", "column": "event"},
    "grade": {"type": "ordinal", "column": "grade", "levels": [0, 1, 2, 3]},
    "count": {"type": "count", "column": "count", "exposure": "years"},
    "imputed": {
        "type": "continuous",
        "column": "z",
        "imputation": "m",
        "imputation_ignored_arm": True,
    },
}
STRATA = {"strata": ["stage", "sex"]}
ADJUSTED = {"covariates": ["x", "sex"], "strata": ["stage"]}
ANALYSES = {
    "log-rank": {"endpoint": "time", "statistic": "log-rank"},
    "log-rank, stratified": {"endpoint": "time", "statistic": "log-rank", **STRATA},
    "ancova": {"statistic": "ancova", **ADJUSTED},
    "mmrm-score": {"endpoint": "visits", "statistic": "mmrm-score", **ADJUSTED},
    "wilcoxon, stratified": {"statistic": "wilcoxon", **STRATA},
    "logistic-score": {"endpoint": "event", "statistic": "logistic-score", **ADJUSTED},
    "cmh": {"endpoint": "event", "statistic": "cmh", **STRATA},
    "logistic-score, ordinal": {"endpoint": "grade", "statistic": "logistic-score", **ADJUSTED},
    "cmh, ordinal": {"endpoint": "grade", "statistic": "cmh", **STRATA},
    "poisson-score": {"endpoint": "count", "statistic": "poisson-score", **ADJUSTED},
    "ancova, imputed": {"endpoint": "imputed", "statistic": "ancova", **ADJUSTED},
}
CORRELATION = 0.3 + 0.7 * 0.7 ** np.abs(np.arange(4)[:, None] - np.arange(4))


def outcomes(rng, prognosis, effect, onset, leaving):
    """Each patient's `effect` is a shift, a log odds or rate ratio, or −log hazard ratio."""
    size, level = len(prognosis), prognosis + effect
    death, censoring = rng.exponential(np.exp(level)), rng.uniform(1, 4, size)
    years = rng.uniform(0.5, 1.5, size)
    noise = rng.normal(size=(size, 4)) @ np.linalg.cholesky(CORRELATION).T
    visits = prognosis[:, None] + effect[:, None] * onset + noise
    # One in five drops out, mostly after a bad visit.
    leaves = rng.random((size, 3)) < special.expit(
        leaving - 0.8 * visits[:, :3] + prognosis[:, None] * 0.8
    )
    visits[:, 1:][np.logical_or.accumulate(leaves, axis=1)] = np.nan
    y, gone = level + rng.normal(size=size), np.isnan(visits[:, 3])
    imputed = np.where(gone, rng.choice(y[~gone], (3, size)), y)
    return {
        "y": Outcome(y),
        "time": Outcome(np.minimum(death, censoring), death < censoring),
        "visits": Outcome(visits[:, 3].copy(), by_visit=visits),
        "event": Outcome(1.0 * (level + rng.logistic(size=size) > 0.5)),
        "grade": Outcome(1.0 * np.digitize(level + rng.logistic(size=size), [-1, 0.3, 1.5])),
        "count": Outcome(
            1.0 * rng.poisson(np.exp(level) * years * rng.gamma(2, 0.5, size)), exposure=years
        ),
        "imputed": Outcome(np.where(gone, np.nan, y), imputed=imputed),
    }


def mapping_of(setting, analyses):
    endpoints = {name: {**each, "better": "higher"} for name, each in ENDPOINTS.items()}
    mapping = setting.mapping(*analyses, endpoints=endpoints)
    mapping["data"]["tables"] = {"long": {}}
    return mapping


def trial_of(
    setting, protocol, seed, effect, drift=0.0, slope=0.5, onset=(0.4, 0.7, 0.9, 1), leaving=-2.78
):
    """Under minimization on site, sex and stage. Stage, sex and a covariate x are prognostic."""
    trial, rng = setting.trial(protocol, seed), np.random.default_rng([seed, 1])
    x, factors = rng.normal(size=trial.patients), trial.factors
    prognosis = 0.6 * (factors["stage"].codes - 1) + 0.5 * (factors["sex"].codes - 0.5) + slope * x
    prognosis += drift * np.linspace(-0.5, 0.5, trial.patients)
    drawn = outcomes(rng, prognosis, effect * trial.assigned, onset, leaving)
    return replace(trial, outcomes=drawn, numbers={"x": x, "prognosis": prognosis})


def comparisons(count, analyses, effect, patients=200, **options):
    setting = Setting(MINIMIZATION, (0, 0), patients)
    protocol = load(mapping_of(setting, analyses)).protocol
    for seed in range(count):
        own = protocol.model_copy(update={"seed": seed})
        course = course_of(own, trial_of(setting, own, seed, effect, **options))
        yield [Comparison(course, analysis, Runner()) for analysis in own.analyses]


def level():
    """Type I error at 0.05, two-sided: minimization, 200 patients, prognostic factors, a trend."""
    analyses = [{**each, "resamples": 199} for each in ANALYSES.values()]
    rows = [list(map(rejects, each)) for each in comparisons(3000, analyses, 0.0, drift=1.0)]
    for label, column in zip(ANALYSES, np.transpose(rows), strict=True):
        show(f"{label}, 3000 trials", column)


def covers(label, count, analysis, truth, effect=0.5, **options):
    request = {**analysis, "resamples": 399, "confidence_interval": {"level": 0.95}}
    lower, upper = ends(
        confidence(each, each.analysis.confidence_interval).interval
        for (each,) in comparisons(count, [request], effect, **options)
    )
    show(f"{label}, {count} trials", (lower <= truth) & (truth <= upper))


def shifts():
    """Coverage of the 95% intervals for a shift of 0.5, in the same trials without the trend."""
    for name in ("ancova", "wilcoxon, stratified"):
        covers(name, 2000, ANALYSES[name], 0.5)


def mixed():
    """The same for mmrm-score, with dropout that depends on the last visit."""
    covers("mmrm-score", 800, ANALYSES["mmrm-score"], 0.5)


def population_risks(slope):
    rng, size = np.random.default_rng(0), 2_000_000
    prognosis = 0.6 * rng.integers(-1, 2, size) + 0.5 * (rng.integers(0, 2, size) - 0.5)
    linear = prognosis + slope * rng.normal(size=size) - 0.5
    return special.expit(linear + 0.5).mean(), special.expit(linear).mean()


def risks():
    """The same for risks. The true difference and ratio are over the population."""
    for name, slope in (("cmh", 0.0), ("logistic-score", 0.5)):
        first, second = population_risks(slope)
        truths = {"difference": first - second, "risk-ratio": first / second}
        for effect, truth in {**truths, "odds-ratio": np.exp(0.5)}.items():
            analysis = {**ANALYSES[name], "effect": effect}
            covers(f"{name}, {effect}", 2000, analysis, truth, slope=slope)


def calibrated():
    """The same for the ratios of risks and odds without adjustment, which are calibrated."""
    first, second = population_risks(0.5)
    odds = first * (1 - second) / (second * (1 - first))
    for effect, truth in (("risk-ratio", first / second), ("odds-ratio", odds)):
        analysis = {"endpoint": "event", "statistic": "studentized", "effect": effect}
        covers(effect, 600, analysis, truth)


def ratios():
    """The same for hazard, odds and rate ratios. For the Cox model, x is not prognostic."""
    covers("Cox, stratified", 4000, ANALYSES["log-rank, stratified"], np.exp(-0.5), slope=0.0)
    covers("proportional odds", 4000, ANALYSES["logistic-score, ordinal"], np.exp(0.5))
    covers("rate ratio, overdispersed", 2000, ANALYSES["poisson-score"], np.exp(0.5))


def missing():
    """With one outcome in five missing: two rules' type I error, and Rubin's rules' coverage."""
    rules = {"failure": ANALYSES["cmh"], "worst-rank": ANALYSES["wilcoxon, stratified"]}
    analyses = [{**each, "missing": rule, "resamples": 199} for rule, each in rules.items()]
    rows = []
    for both in comparisons(3000, analyses, 0.0, drift=1.0):
        seen = both[0].course.trial.outcomes["imputed"].known
        rows.append([rejects(replace(c, completed=c.recorded.among(seen))) for c in both])
    for rule, column in zip(rules, np.transpose(rows), strict=True):
        show(f"{rule}, 3000 trials", column)

    request = {**ANALYSES["ancova, imputed"], "confidence_interval": {"level": 0.95}}
    rng = np.random.default_rng(0)
    lower, upper = ends(
        confidence(imputed_with_the_arm(each, rng), each.analysis.confidence_interval).interval
        for (each,) in comparisons(2000, [request], 0.5)
    )
    show("Rubin's rules, 10 imputations, 2000 trials", (lower <= 0.5) & (upper >= 0.5))


def imputed_with_the_arm(comparison, rng):
    """Draws from the posterior of a normal regression on the arm and the prognosis."""
    trial, outcome = comparison.course.trial, comparison.recorded
    design = np.c_[np.ones(trial.patients), trial.assigned, trial.numbers["prognosis"]]
    x, y = design[outcome.known], outcome.values[outcome.known]
    fitted, squares = np.linalg.lstsq(x, y)[:2]
    sd = np.sqrt(squares / rng.chisquare(len(y) - 3, (10, 1)))
    slopes = fitted + sd * rng.multivariate_normal(np.zeros(3), np.linalg.inv(x.T @ x), 10)
    drawn = slopes @ design.T + sd * rng.normal(size=(10, trial.patients))
    tables = np.where(outcome.known, outcome.values, drawn)
    return replace(comparison, completed=Outcome(outcome.values, imputed=tables))


def fading():
    """mmrm-score at 0.05 when an effect of 0.5 fades by the target visit, so its null is false."""
    score = {**ANALYSES["mmrm-score"], "resamples": 199}
    trials = comparisons(2000, [score], 0.5, onset=(1, 1, 0.5, 0))
    show("rejections, 2000 trials", [rejects(each) for (each,) in trials])


def power():
    """mmrm-score beside the mixed model and ancova on completers, at 0.05, two-sided."""
    score = {**ANALYSES["mmrm-score"], "resamples": 1999}
    rows = []
    for (each,) in comparisons(2000, [score], 0.4, leaving=-2.68):
        usual, dropout = baselines(each)["mmrm"].reject, 1 - each.outcome.known.mean()
        rows.append((rejects(each), usual, rejects(each.using("ancova")), dropout))
    labels = ("mmrm-score", "the mixed model", "ancova on completers", "dropout")
    for label, column in zip(labels, np.transpose(rows), strict=True):
        show(f"{label}, 2000 trials", column)


def subgroup():
    """One-sided type I error at 0.05 in a subgroup without effect, under Thompson sampling.

    150 patients and a trend. The other half gain 2 standard deviations, or 0.6 in response rate.
    """
    for binary in (True, False):
        design = adaptive("thompson", burn_in=60, min_probability=0.1, **({} if binary else NORMAL))
        setting = Setting(design, (0, 0), 150, binary, analysis={"alternative": "greater"})
        populations = {
            defined: {"where": {"sex": "a"}, "defined": defined}
            for defined in ("at-baseline", "after-randomization")
        }
        analyses = [{"population": name, "resamples": 399} for name in populations]
        protocol = load(setting.mapping(*analyses, populations=populations)).protocol
        rows = []
        for seed in range(3000):
            own, rng = protocol.model_copy(update={"seed": seed}), np.random.default_rng([seed, 1])
            trial = setting.trial(own, seed)
            inside = trial.factors["sex"].codes == 0
            means = np.linspace(0.1, 0.4, 150)[:, None] + np.outer(~inside, [0, 0.6])
            noise = rng.random((150, 1)) if binary else rng.normal(size=(150, 1))
            table = 1.0 * (noise < means) if binary else means / 0.3 + noise
            plan = lay_out(own.design, own.setting(), trial)
            arms = draw_replays(plan, Scheme(table), "subgroup", seed, 1).arms[:, 0].copy()
            trial = replace(
                trial,
                assigned=arms,
                outcomes={"y": Outcome(table[np.arange(150), arms])},
                populations=dict.fromkeys(populations, inside),
            )
            course = course_of(own, trial)
            rows.append([rejects(Comparison(course, each, Runner())) for each in own.analyses])
        labels = ("the others keep their arms", "a plain replay, which tests another null")
        for label, column in zip(labels, np.transpose(rows), strict=True):
            show(f"{'binary' if binary else 'continuous'}, {label}, 3000 trials", column)


STUDIES = [level, shifts, mixed, risks, calibrated, ratios, missing, fading, power, subgroup]

if __name__ == "__main__":
    run_named(STUDIES)

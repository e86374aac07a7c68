"""Level, power and coverage where covariates matter: `python benchmarks/contexts.py [NAME …]`.

All trials are simulated. Unless a study says otherwise they have 100 patients, with
x ~ N((1, −1), I) and outcome 2·x₁ + 2·x₂ + 3·[x₁ > 1] + standard normal noise.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from simulated import Setting
from validity import show

from trialtest.engine.executor import Runner
from trialtest.engine.plan import lay_out
from trialtest.engine.sampling import draw_replays
from trialtest.engine.scheme import Scheme
from trialtest.inference.analysis import run_test
from trialtest.inference.baselines import baselines
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import course_of
from trialtest.inference.confidence import confidence
from trialtest.inference.prediction import predict
from trialtest.inference.reference import at_most
from trialtest.protocol.loader import load
from trialtest.scripts import Script
from trialtest.selftest.catalogue import NORMAL, adaptive
from trialtest.trial import Factor, Outcome, Trial

X = {"covariates": ["x1", "x2"]}
SHUFFLED = {"shuffle": True}
LINUCB = adaptive("linucb", **X, intercept=False)
FLOORED = {**LINUCB, "min_probability": 0.1}
Q = adaptive("q-learning", state=["high"], learning_rate=0.3, discount=0.8, epsilon=0.2)
SCRIPTS = (
    Script.read(Path(__file__).parents[1] / "protocols/code", "greedy_batch.py"),
    Script(
        "slope.py",
        b"def batch_statistic(p):\n"
        b"    return ((p.arms - 0.5) * p.outcomes * p.covariates['x1']).sum(axis=0)",
    ),
)


def prognosis(x1, x2):
    return 2 * x1 + 2 * x2 + 3 * (x1 > 1)


@dataclass(frozen=True)
class World(Setting):
    means: tuple = (0, 0)
    patients: int = 100
    base: Callable = prognosis
    modifier: Callable = np.zeros_like
    """What x₁ − 1 adds on the second arm."""
    memory: float = 0.0
    """The correlation of x from one step to the next, within an episode if there are any."""
    attributes: dict | None = None

    def trial(self, protocol, seed):
        rng, size = np.random.default_rng(seed), self.patients
        x, starts = rng.normal(size=(size, 2)), 4 if "episode" in self.design else size
        for t in range(size if self.memory else 0):
            if t % starts:
                x[t] = self.memory * x[t - 1] + np.sqrt(1 - self.memory**2) * x[t]
        numbers = {"x1": x[:, 0] + 1, "x2": x[:, 1] - 1}
        factors = {
            "high": Factor((x[:, 0] > 0).astype(np.int32), ("no", "yes")),
            "episode": Factor(np.arange(size, dtype=np.int32) // 4, ("e",) * (size // 4)),
        }
        means = (self.base(**numbers) + self.drift * np.arange(size) / size)[:, None] + self.means
        means[:, 1] += self.modifier(x[:, 0])
        luck = rng.random((size, 1)) if self.binary else rng.normal(size=(size, 1))
        table = 1.0 * (luck < means) if self.binary else means + luck
        blank = Trial(np.zeros(size, np.int8), {"y": Outcome(table[:, 0])}, factors, numbers)
        plan = lay_out(protocol.design, protocol.setting(), blank)
        arms = draw_replays(plan, Scheme(table), "simulated", seed, 1).arms[:, 0].copy()
        return replace(blank, assigned=arms, outcomes={"y": Outcome(table[np.arange(size), arms])})

    def comparisons(self, count, *analyses):
        mapping = self.mapping(*analyses, attributes=self.attributes or {})
        protocol = load(mapping).protocol.with_scripts(SCRIPTS)
        for seed in range(count):
            own = protocol.model_copy(update={"seed": seed})
            course = course_of(own, self.trial(own, seed))
            yield [Comparison(course, analysis, Runner()) for analysis in own.analyses]

    def rejections(self, label, count, analyses, usual=False):
        """`analyses` are by name. With `usual`, Welch's t test is shown too."""
        rows = []
        for each in self.comparisons(count, *({"resamples": 199, **a} for a in analyses.values())):
            rows.append([at_most(run_test(c)[1].tails.p_value(c.tail), 0.05) for c in each])
            if usual:
                rows[-1].append(bool(baselines(each[0])["t-test"].reject))
        for name, column in zip([*analyses, "Welch's t"], np.transpose(rows), strict=False):
            show(f"{label}: {name}", column)


def model(form, estimator=None, **parameters):
    options = {"form": form, "estimator": estimator, "parameters": parameters, "folds": 2}
    return {"statistic": "model", **X, "model": options}


def designs():
    """Type I error at 0.05. In order, outcomes also drift by 2; a third arm is better by 1."""
    custom = {"file": "greedy_batch.py", "parameters": {"epsilon": 0.2}, "strata": ["high"]}
    for label, design, memory, count in (
        ("linucb, floor 0.1", FLOORED, 0, 2000),
        ("linear-thompson", adaptive("linear-thompson", **X, sd=1), 0, 2000),
        ("linear-epsilon-greedy", adaptive("linear-epsilon-greedy", **X, epsilon=0.2), 0, 2000),
        ("thompson in strata", adaptive("thompson", **NORMAL, strata=["high"]), 0, 2000),
        ("q-learning", Q, 0.7, 2000),
        ("custom in strata", adaptive("custom", **custom), 0, 500),
    ):
        world = World(design, drift=2, memory=memory)
        world.rejections(label, count, {"two arms": {"statistic": "studentized"}}, usual=True)
        if design["algorithm"] != "custom":
            pair = {"a pair of three": {"statistic": "studentized"}}
            replace(world, means=(0, 0, 1)).rejections(label, count, pair)
    greedy = {**Q, "epsilon": 0, "episode": "episode"}
    for label, world in (
        ("linucb, shuffled", World(LINUCB)),
        ("greedy q-learning, episodes shuffled", World(greedy, memory=0.7)),
    ):
        test = {"statistic": "studentized", **SHUFFLED}
        world.rejections(label, 2000, {"two arms": test}, usual=True)
        replace(world, means=(0, 0, 1)).rejections(label, 2000, {"a pair of three": test})


def statistics():
    """Type I error at 0.05 under LinUCB, shuffled."""
    custom = {"statistic": "custom", **X, "custom": {"file": "slope.py"}}
    fast = {
        "interaction": model("interaction"),
        "residuals of a forest": model("residuals", "RandomForestRegressor", n_estimators=5),
        "custom": custom,
    }
    slow = {"refit of a tree": model("refit", "DecisionTreeRegressor", max_depth=4)}
    slow["refit of a tree"]["resamples"] = 19
    for count, analyses in ((2000, fast), (1000, slow)):
        shuffled = {name: {**each, **SHUFFLED} for name, each in analyses.items()}
        World(LINUCB).rejections("linucb", count, shuffled)


def attribute():
    """Type I error at 0.05 for colour under LinUCB with floor 0.1, where size adds 2."""
    attributes = {
        "colour": {"blue": ["A", "C"], "red": ["B", "D"]},
        "size": {"small": ["A", "B"], "large": ["C", "D"]},
    }
    colour = {"attribute": "colour", "compare": ["red", "blue"]}
    world = World(FLOORED, (0, 0, 2, 2), drift=2, attributes=attributes)
    world.rejections("100 patients", 2000, {"replay": {**colour, "statistic": "ancova", **X}})
    weighted = {**colour, "statistic": "propensity-weighted", "method": "asymptotic"}
    for size in (100, 1000):
        replace(world, patients=size).rejections(f"{size} patients", 8000, {"Z": weighted})


def paper():
    """Power in Nair and Janson's contextual setting, where they report 0.80."""
    test = {"statistic": "ancova", "variance": "pooled", **X, **SHUFFLED, "two_sided": "absolute"}
    analyses = {f"{count} resamples": {**test, "resamples": count} for count in (100, 999)}
    World(LINUCB, (0, 1), base=lambda x1, x2: x1 + x2).rejections("linucb", 8000, analyses)


def crossing():
    """Power where the effect is x₁ − 1, which averages 0; or where it is curved."""
    analyses = {"model": model("interaction"), "studentized": {"statistic": "studentized"}}
    world = World({"algorithm": "simple"}, modifier=lambda x: x, base=lambda x1, x2: x1 + x2)
    world.rejections("simple", 2000, analyses)
    thompson = adaptive("thompson", **NORMAL, min_probability=0.2)
    replace(world, design=thompson).rejections("thompson", 2000, analyses)
    tree = model("refit", "DecisionTreeRegressor", min_samples_leaf=5) | {"resamples": 39}
    curved = replace(world, patients=300, modifier=lambda x: 2 * (x**2 - 1))
    curved.rejections("curved, 300 patients", 200, {"refit of a tree": tree, **analyses})


def coverage():
    """Coverage of 90% intervals under LinUCB with floor 0.1."""
    request = {"confidence_interval": {"level": 0.9, "resamples": 199}}
    rates = World(FLOORED, (0, 0.2), binary=True, base=lambda x1, x2: 0.1 + 0.6 * (x1 > 1))
    for label, world, analysis, count in (
        ("shift", World(FLOORED, (0, 1), drift=2), {"statistic": "ancova", **X}, 1000),
        ("risk difference", rates, {"statistic": "propensity-weighted"}, 300),
    ):
        found = [
            confidence(each, each.analysis.confidence_interval).interval
            for (each,) in world.comparisons(count, {**analysis, **request})
        ]
        show(label, [covers(interval, world.means[1]) for interval in found])
    world, rng, covered = World(FLOORED, (0, 1)), np.random.default_rng(0), []
    request = {"prediction_interval": {"level": 0.9, "resamples": 199, "at": {"x1": 0, "x2": 0}}}
    for (each,) in world.comparisons(500, request):
        at = {"x1": rng.normal(1), "x2": rng.normal(-1)}
        asked = each.analysis.prediction_interval.model_copy(update={"at": at})
        covered.append(covers(predict(each, asked, 0), prognosis(**at) + rng.normal()))
    show("prediction on the worse arm", covered)


def covers(interval, value):
    lower, upper = interval.lower, interval.upper
    return (lower is None or lower <= value) and (upper is None or value <= upper)


if __name__ == "__main__":
    for study in (designs, statistics, attribute, paper, crossing, coverage):
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            start = time.process_time()
            print(f"{study.__name__}: {study.__doc__}", flush=True)
            study()
            print(f"  ({time.process_time() - start:.0f} s)", flush=True)

"""Small simulated trials of each design, on which the plain versions can list every outcome."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from trialtest.inference import analyze_trial
from trialtest.protocol import Protocol
from trialtest.protocol.loader import load
from trialtest.results import AnalysisResult, StudyResults
from trialtest.selftest import plain
from trialtest.selftest.catalogue import ENDPOINTS, NORMAL, Keys, adaptive, protocol
from trialtest.selftest.plain import History, Record
from trialtest.trial import Factor, Outcome, Trial


@dataclass(frozen=True)
class Case:
    """A design, with the arms and the endpoint that it runs on."""

    design: Keys
    arms: int = 2
    binary: bool = False
    higher: bool = True

    @property
    def rule(self) -> plain.Rule:
        rule = partial(plain.probabilities, self.design, self.arms)
        return partial(rule, binary=self.binary, higher=self.higher)

    @property
    def deterministic(self) -> bool:
        drawing = self.design.keys() & {"burn_in", "min_probability"}
        return self.design["algorithm"] in ("ucb", "linucb") and not drawing

    def records(
        self, patients: int, rng: np.random.Generator, missing: float = 0.1
    ) -> list[Record]:
        outcomes = (
            rng.integers(0, 2, patients) if self.binary else rng.normal(size=patients).round(1)
        )
        return [
            {
                "y": None if rng.random() < missing else float(y),
                **{f: rng.choice(["u", "v"]) for f in "fgh"},
            }
            for y in outcomes
        ]

    def history(
        self, patients: int, seed: int, missing: float = 0.1, effects: Sequence[float] | None = None
    ) -> History:
        rng = np.random.default_rng(seed)
        return plain.run_trial(self.rule, self.records(patients, rng, missing), rng, effects)

    def mapping(self, *analyses: Keys, seed: int = 1, **sections: Any) -> dict[str, Any]:
        kind = "binary" if self.binary else "continuous"
        endpoint = {**ENDPOINTS[kind], "better": "higher" if self.higher else "lower"}
        sections = {"seed": seed, "endpoints": {"y": endpoint}, **sections}
        bare = ({"baselines": [], **each} for each in analyses)
        return {**protocol(self.design, self.arms, kind, *bare), **sections}

    def protocol(self, *analyses: Keys, **sections: Any) -> Protocol:
        return load(self.mapping(*analyses, **sections)).protocol

    def trial(self, history: History) -> Trial:
        return trial_of(history)

    def results(self, history: History, seed: int = 1, **analysis: Any) -> StudyResults:
        return analyze_trial(self.protocol(analysis, seed=seed), self.trial(history))

    def analyze(self, history: History, seed: int = 1, **analysis: Any) -> AnalysisResult:
        return self.results(history, seed, **analysis).analyses["a0"]


def trial_of(history: History) -> Trial:
    records = [record for record, _ in history]
    factors, numbers = {}, {}
    for name, value in records[0].items():
        column = [record[name] for record in records]
        if isinstance(value, str):
            levels, codes = np.unique(column, return_inverse=True)
            factors[name] = Factor(codes.astype(np.int32), tuple(levels.tolist()))
        else:
            numbers[name] = np.array(column, float)
    assigned = np.array([arm for _, arm in history], np.int8)
    return Trial(assigned, {"y": Outcome(numbers["y"])}, factors, numbers)


def history_of(arms: Iterable[int], outcomes: Iterable[float | None]) -> History:
    return [
        ({"y": None if y is None else float(y)}, arm) for arm, y in zip(arms, outcomes, strict=True)
    ]


BLOCKS = {"algorithm": "permuted-blocks"}
MINIMIZATION = {"algorithm": "minimization", "factors": ["f", "g", "h"], "p": 0.8}

TWO_ARMS = {
    "simple": Case({"algorithm": "simple", "ratio": {"A": 1, "B": 2}}),
    "blocks": Case({**BLOCKS, "block_sizes": [4], "strata": ["f"]}),
    "random-blocks": Case({**BLOCKS, "block_sizes": [2, 4, 4, 6], "strata": ["f"]}),
    "unequal-blocks": Case({**BLOCKS, "block_sizes": [6, 9], "ratio": {"A": 1, "B": 2}}),
    "biased-coin": Case({"algorithm": "biased-coin", "p": 0.75}),
    "minimization": Case({**MINIMIZATION, "weights": [0.1, 0.2, 0.3]}),
    "minimization-range": Case({**MINIMIZATION, "imbalance": "range"}),
    "play-the-winner": Case(adaptive("play-the-winner", added_balls=2), binary=True, higher=False),
    "epsilon-greedy": Case(adaptive("epsilon-greedy", epsilon=0.4), higher=False),
    "ucb": Case(adaptive("ucb")),
    "ucb-floor": Case(adaptive("ucb", burn_in=2, min_probability=0.2), binary=True),
    "thompson": Case(
        adaptive("thompson", prior={"alpha": 0.5, "beta": 2}), binary=True, higher=False
    ),
    "thompson-batched": Case(
        adaptive("thompson", burn_in=2, update_every=2, delay={"patients": 1}, min_probability=0.3),
        binary=True,
    ),
    "thompson-normal": Case(
        adaptive("thompson", sd=2, prior={"mean": 1, "sd": 3}, exponent=0.7), higher=False
    ),
}
THREE_ARMS = {
    "simple-3": Case({"algorithm": "simple", "ratio": {"A": 1, "B": 2, "C": 3}}, 3),
    "blocks-3": Case({**BLOCKS, "block_sizes": [3, 6], "strata": ["f"]}, 3),
    "minimization-3": Case(MINIMIZATION, 3),
    "minimization-range-3": Case({**MINIMIZATION, "imbalance": "range"}, 3),
    "play-the-winner-3": Case(adaptive("play-the-winner", added_balls=3), 3, binary=True),
    "epsilon-greedy-3": Case(adaptive("epsilon-greedy", epsilon=0.4, delay={"patients": 2}), 3),
    "ucb-3": Case(adaptive("ucb"), 3),
    "thompson-3": Case(adaptive("thompson", exponent=0.5, min_probability=0.25), 3, binary=True),
    "thompson-normal-3": Case(
        adaptive(
            "thompson",
            **NORMAL,
            update_every=2,
            burn_in={"patients": 3, "design": {**BLOCKS, "block_sizes": [3], "strata": ["f"]}},
        ),
        3,
    ),
}
CASES = {**TWO_ARMS, **THREE_ARMS}

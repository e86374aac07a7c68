"""Designs and p-values against published values and plain enumeration."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from trialtest.compiled.particles import choose_ancestors
from trialtest.engine.executor import Runner
from trialtest.engine.scheme import Scheme
from trialtest.inference import export_replays
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import course_of
from trialtest.inference.nulls import null_scheme, under_shift
from trialtest.inference.sampler import Sampler
from trialtest.selftest import plain
from trialtest.selftest.cases import CASES, THREE_ARMS, Case, history_of, trial_of
from trialtest.selftest.catalogue import adaptive
from trialtest.selftest.checks import Check, Reading, Requirement, at_most, near, same
from trialtest.selftest.contextual import AGENTS, CONTEXTUAL
from trialtest.selftest.plain import History, Law

DIFFERENCE = partial(plain.pair_statistic, "mean-difference", pair=(1, 0))
PAIR: dict[str, Any] = {"compare": ["B", "A"]}
_EVERY = {**CASES, **CONTEXTUAL, **AGENTS}
_SHUFFLED = (
    *("ucb", "ucb-3", "blocks", "minimization-3", "thompson-3"),
    *("random-blocks", "thompson-batched", "play-the-winner-3", "linucb"),
)


def conditional_law(case: Case, history: History, shuffle: bool = False) -> Law:
    """Arms A and B are alike, and any other arm keeps its places."""
    records = [record for record, _ in history]
    permitted = [(0, 1) if arm < 2 else (arm,) for _, arm in history]
    pools = [pool if shuffle else None for pool in permitted]
    return [
        path
        for order in plain.orders(records, pools)
        for path in plain.sequences(case.rule, order, permitted)
    ]


def informative(
    case: Case, patients: int, shuffle: bool, statistic: Callable[[History], float] = DIFFERENCE
) -> tuple[History, float]:
    """A trial whose p-value is neither near 0 nor 1, and that p-value."""
    for seed in range(100):
        history = case.history(patients, seed)
        if len({arm for _, arm in history}) == case.arms:
            p = plain.upper_tail(conditional_law(case, history, shuffle), statistic, history)
            if 0.1 < p < 0.8:
                return history, p
    raise AssertionError("no informative trial")


def listed_and_sampled(
    case: Case, history: History, expected: float, replays: int = 100_000, **analysis: Any
) -> Iterator[Reading]:
    listed = case.analyze(history, resamples="exact", **analysis)
    # The plain versions integrate numerically, to about this.
    yield near("p, enumerated", listed.p_value, expected, 1e-6 * expected)
    sampled = case.analyze(history, resamples=replays, **analysis)
    yield within_error("p, sampled", sampled.p_value, expected, max(sampled.mc_error, 1 / replays))


def within_error(what: str, observed: float, expected: float, mc_error: float) -> Reading:
    # Bounded, or a wrong and large Monte Carlo error would excuse a wrong p-value.
    return near(what, observed, expected, 4 * min(max(mc_error, 1e-9), 0.005))


def _ecmo() -> Iterator[Reading]:
    case = Case(adaptive("play-the-winner"), binary=True)
    arms = [1, 0, *[1] * 10]
    p_value = partial(case.analyze, history_of(arms, arms), resamples="exact")
    yield near("survivors on ECMO: p = 2/39", p_value(statistic="treated-sum").p_value, 2 / 39)
    given = p_value(statistic="treated-sum", condition_on="arm-sizes")
    yield near("given the arm sizes: p = 66/107", given.p_value, 66 / 107)
    yield near("difference in rates: p = 1/26", p_value().p_value, 1 / 26)


def _by_hand() -> Iterator[Reading]:
    coin = Case({"algorithm": "simple"})
    extreme = coin.analyze(history_of([0, 1] * 30, [0, 1] * 30), resamples=99)
    yield near("beyond all of 99 replays: p = 1/100", extreme.p_value, 0.01)
    three = history_of([0, 1, 2] * 30, [0, 1, 0] * 30)
    pair = Case(coin.design, 3).analyze(three, resamples=99, **PAIR)
    yield near("the same for a pair of three arms", pair.p_value, 0.01)
    constant = coin.analyze(history_of([0, 1] * 30, [7] * 60))
    yield near("every replay ties: p = 1", constant.p_value, 1)
    # In doubles 0.1 + 0.2 is not 0.3. Of the eight subsets, five sum to 0.3 or more.
    rounded = history_of([1, 1, 0], [0.1, 0.2, 0.3])
    tied = coin.analyze(rounded, statistic="treated-sum", resamples="exact")
    yield near("0.1 + 0.2 ties with 0.3: p = 5/8", tied.p_value, 5 / 8)


def largest_gap(case: Case, patients: int, seed: int) -> float:
    """Between the plain rule's probabilities and the engine's, in one simulated trial."""
    history, rule = case.history(patients, seed), case.rule
    expected = [rule(history[:t], history[t][0]) for t in range(patients)]
    protocol = case.protocol({"statistic": "max-t", "shuffle": case.deterministic})
    return float(np.abs(course_of(protocol, case.trial(history)).probabilities - expected).max())


def follows_its_definition(case: Case) -> Iterator[Reading]:
    yield at_most("largest gap", largest_gap(case, 24, seed=3), 2e-7)


def agrees_with_enumeration(case: Case, shuffle: bool = False) -> Iterator[Reading]:
    history, expected = informative(case, (3 + case.arms) if shuffle else 7, shuffle)
    return listed_and_sampled(case, history, expected, shuffle=shuffle, **PAIR)


def _resampled_at_every_patient(case: Case) -> Iterator[Reading]:
    history, expected = informative(case, 6 if case.deterministic else 8, case.deterministic)
    protocol = case.protocol({**PAIR, "resamples": 200_000, "shuffle": case.deterministic})
    comparison = Comparison(course_of(protocol, trial_of(history)), protocol.analyses[0], Runner())
    scheme, scorer = under_shift(comparison, null_scheme(comparison), 0)
    reference = comparison.sampler().reference(replace(scheme, resample_below=2), scorer)
    yield within_error("p, sampled", reference.tails.upper, expected, reference.mc_error("upper"))


class _Apart(Sampler):
    """Islands of one particle, so that all the weight lies between them."""

    def layout(self, scheme: Scheme) -> tuple[int, int]:
        return 8000, 1


def _islands() -> Iterator[Reading]:
    case = CASES["epsilon-greedy-3"]
    # In this trial the weights move p by 0.11.
    history, protocol = case.history(8, seed=16), case.protocol(PAIR)
    expected = plain.upper_tail(conditional_law(case, history), DIFFERENCE, history)
    comparison = Comparison(course_of(protocol, trial_of(history)), protocol.analyses[0], Runner())
    apart = _Apart(comparison.course, Runner(), "islands", 7999)
    reference = apart.reference(*under_shift(comparison, null_scheme(comparison), 0))
    yield within_error(
        "p, one particle each", reference.tails.upper, expected, reference.mc_error("upper")
    )
    # Minimization resamples every few patients.
    case = CASES["minimization-3"]
    long = trial_of(case.history(200, seed=3))
    particles = next(export_replays(case.protocol(PAIR), long, "a0", 100)).arms
    assert np.unique(particles[:40], axis=1).shape[1] < 50, "the particles were not resampled"
    first = particles[:, 0]
    yield same(
        "arms that the trial keeps as a particle", np.count_nonzero(first == long.assigned), 200
    )


def _resampling() -> Iterator[Reading]:
    """The identity that makes a particle filter exact: to pin a particle drawn by weight is the
    same as to resample freely, and then to pick one of the new particles."""
    weights, draws = np.array([2.6, 0.1, 0.0, 1.5, 0.8]), (np.arange(2000) + 0.5) / 2000
    size, ancestors = len(weights), np.empty(len(weights), np.int32)
    free: defaultdict[bytes, float] = defaultdict(float)
    pinned: defaultdict[bytes, float] = defaultdict(float)
    for draw, place in product(draws, range(size)):
        choose_ancestors(weights.copy(), draw, False, ancestors)
        free[np.roll(ancestors, -place).tobytes()] += 1 / size / len(draws)
        choose_ancestors(np.roll(weights, -place), draw, True, ancestors)
        pinned[((ancestors + place) % size).tobytes()] += weights[place] / size / len(draws)
    gap = max(abs(free[each] - pinned[each]) for each in {*free, *pinned})
    yield at_most("largest gap between the two laws", gap, 1e-3)
    means = sum(
        p * np.bincount(np.frombuffer(k, np.int32), minlength=size) for k, p in free.items()
    )
    yield at_most("largest gap between offspring and weight", np.abs(means - weights).max(), 1e-3)


def _all_arms(case: Case) -> Iterator[Reading]:
    history = case.history(6, seed=5, missing=0)

    def largest(path: History) -> float:
        return max(plain.pair_statistic("studentized", path, (k, 0), case.binary) for k in (1, 2))

    law = plain.sequences(case.rule, [record for record, _ in history])
    expected = plain.upper_tail(law, largest, history)
    return listed_and_sampled(case, history, expected, statistic="max-t")


def _given_arm_sizes(case: Case) -> Iterator[Reading]:
    history, _ = informative(case, 9, False)
    sizes = sorted(arm for _, arm in history)
    law = [
        each for each in conditional_law(case, history) if sorted(a for _, a in each[0]) == sizes
    ]
    expected = plain.upper_tail(law, DIFFERENCE, history)
    return listed_and_sampled(case, history, expected, condition_on="arm-sizes", **PAIR)


def _sides() -> Iterator[Reading]:
    case = CASES["epsilon-greedy"]
    history, upper = informative(case, 9, False)
    law = conditional_law(case, history)
    lower = plain.upper_tail(law, lambda path: -DIFFERENCE(path), history)
    absolute = plain.upper_tail(law, lambda path: abs(DIFFERENCE(path)), history)
    test = partial(case.analyze, history, resamples="exact", alternative="two-sided")
    yield near("p, lower tail", test(alternative="less").p_value, lower)
    yield near("p, equal tails", test().p_value, min(1, 2 * min(upper, lower)))
    yield near("p, absolute value", test(two_sided="absolute").p_value, absolute)


def _drift(case: Case) -> Iterator[Reading]:
    factors = case.design.get("factors", [])
    history = case.history(12 if factors else 8, seed=2)
    pools = [None if r["y"] is None else (arm, *(r[f] for f in factors)) for r, arm in history]
    law = [
        path
        for order in plain.orders([record for record, _ in history], pools)
        for path in plain.sequences(case.rule, order, [(arm,) for _, arm in history])
    ]

    def trend(path: History) -> float:
        known = [(t, r["y"], arm) for t, (r, arm) in enumerate(path) if r["y"] is not None]
        middle = {arm: np.mean([s for s, _, a in known if a == arm]) for _, _, arm in known}
        return float(sum(y * (t - middle[arm]) for t, y, arm in known))

    expected = plain.upper_tail(law, trend, history)
    return listed_and_sampled(case, history, expected, statistic="trend")


KNOWN_VALUES = Requirement(
    "Known values",
    "Results that are published, or can be worked out by hand, are reproduced.",
    "The ECMO trial (Bartlett et al., Pediatrics 1985;76:479-487) is taken in its textbook order, "
    "with an urn that starts with one ball an arm and gains one for each patient.",
    [Check("ECMO", _ecmo), Check("by hand", _by_hand)],
)
DESIGNS = Requirement(
    "Designs",
    "Each design gives every patient the probabilities of its definition.",
    "A slow, plain version of each rule, which shares no code with the engine, runs a simulated "
    "trial of 24 patients with missing outcomes. The engine then follows that trial. The "
    "reading is the largest gap between their probabilities.",
    [Check(name, partial(follows_its_definition, case)) for name, case in _EVERY.items()],
)
P_VALUES = Requirement(
    "Replay p-values",
    "A p-value is the tail probability of its statistic under the design, given what its null "
    "holds fixed. With three arms, that includes the places of the third.",
    "The plain version lists every sequence of a small simulated trial. Sampled p-values "
    "must lie within four Monte Carlo errors.",
    [
        *(
            Check(name, partial(agrees_with_enumeration, case))
            for name, case in _EVERY.items()
            if not case.deterministic
        ),
        *(
            Check(f"{name}, shuffled", partial(agrees_with_enumeration, _EVERY[name], True))
            for name in _SHUFFLED
        ),
        *(
            Check(f"{name}, resampled at every patient", partial(_resampled_at_every_patient, case))
            for name, case in THREE_ARMS.items()
        ),
        *(
            Check(f"{name}, all arms", partial(_all_arms, CASES[name]))
            for name in ("simple-3", "minimization-3", "thompson-3")
        ),
        *(
            Check(f"{name}, given arm sizes", partial(_given_arm_sizes, CASES[name]))
            for name in ("epsilon-greedy", "epsilon-greedy-3")
        ),
        *(
            Check(f"{name}, drift", partial(_drift, CASES[name]))
            for name in ("thompson-normal", "epsilon-greedy-3", "minimization")
        ),
        Check("resampling", _resampling),
        Check("epsilon-greedy-3, islands", _islands),
        Check("epsilon-greedy, sides", _sides),
    ],
)

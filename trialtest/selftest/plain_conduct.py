"""Slow, plain versions of a trial's conduct, its looks and the further designs.

They are written from the manual, and share no code with the engine. A record
may hold "day", the day of randomization counted from 1970-01-01.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from datetime import date
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

from trialtest.selftest import plain
from trialtest.selftest.catalogue import ARMS
from trialtest.selftest.plain import Chances, Design, History, Record, Rewards

Known = list[tuple[int, int, float]]
"""The outcomes that a rule has seen, each after its position and arm."""

_nodes, _weights = np.polynomial.legendre.leggauss(64)
NODES, WEIGHTS = (_nodes + 1) / 2, _weights / 2


def day_of(text: str) -> int:
    return (date.fromisoformat(text) - date(1970, 1, 1)).days


def rescaled(weights: Chances, open_arms: Sequence[int]) -> list[float]:
    kept = [w if k in open_arms else 0.0 for k, w in enumerate(weights)]
    if not sum(kept):
        kept = [float(k in open_arms) for k in range(len(kept))]
    return [w / sum(kept) for w in kept]


def best_of(scores: Sequence[float], open_arms: Sequence[int]) -> list[float]:
    top = max(scores[k] for k in open_arms)
    return rescaled([k in open_arms and s >= top - 1e-9 for k, s in enumerate(scores)], open_arms)


@cache
def beta_race(posteriors: tuple[tuple[float, float], ...]) -> Chances:
    """The integrand is a polynomial, so Gauss's rule is exact up to about 120 outcomes."""
    a, b = np.array(posteriors, float).T[:, :, None]
    density = np.exp((a - 1) * np.log(NODES) + (b - 1) * np.log1p(-NODES) - special.betaln(a, b))
    below = special.betainc(a, b, NODES)
    return ((density / below * below.prod(axis=0)) @ WEIGHTS).tolist()


def chance_of_best(design: Design, rewards: Rewards, open_arms: Sequence[int]) -> list[float]:
    racing = [rewards[k] for k in open_arms]
    if len(racing) == 1 or "sd" in design:
        best = plain.posterior_best(design, racing, True) if len(racing) > 1 else [1.0]
    else:
        best = beta_race(tuple((1 + sum(r), 1 + len(r) - sum(r)) for r in racing))
    return [best[open_arms.index(k)] if k in open_arms else 0.0 for k in range(len(rewards))]


@cache
def gittins(successes: float, failures: float, discount: float, depth: int = 120) -> float:
    """By bisection on the known rate at which retiring is as good as playing on."""
    low, high = 0.0, 1.0
    for _ in range(22):
        rate = (low + high) / 2
        value = np.zeros(depth + 1)
        for n in range(depth - 1, -1, -1):
            mean = (1 + successes + np.arange(n + 1)) / (2 + successes + failures + n)
            play = mean - rate + discount * (mean * value[1:] + (1 - mean) * value[:-1])
            value = np.maximum(play, 0)
        low, high = (rate, high) if play[0] > 0 else (low, rate)
    return low


def minimization(
    design: Design, arms: int, history: History, record: Record, open_arms: Sequence[int]
) -> Chances:
    parts = [design.get("ratio", {}).get(name, 1) for name in ARMS[:arms]]
    shares, p = rescaled(parts, open_arms), design["p"]
    levels = [[a for past, a in history if past[f] == record[f]] for f in design["factors"]]
    weights = list(design.get("limits") or design.get("weights", [1] * len(levels)))
    weights += [design["overall_weight"]] if "overall_weight" in design else []
    levels += [[a for _, a in history]] * (len(weights) - len(levels))

    def counts(level: list[int]) -> list[float]:
        return [level.count(k) / parts[k] for k in range(arms)]

    def spread(n: list[float]) -> float:
        if design.get("imbalance", "variance") != "variance":
            return max(n) - min(n)
        return sum((x - sum(n) / arms) ** 2 for x in n) / arms

    pairs = list(zip(levels, weights, strict=True))
    if "limits" in design:
        deciding = [counts(level) for level, limit in pairs if spread(counts(level)) >= limit]
        imbalance, threshold = deciding[0] if deciding else [0] * arms, 0
    else:
        imbalance = [sum(w * spread(counts([*v, k])) for v, w in pairs) for k in range(arms)]
        threshold = design.get("threshold", -1)
    least, ties = min(imbalance[k] for k in open_arms), design.get("ties", "draw-one")
    preferred = [k for k in open_arms if imbalance[k] < least + 1e-9]
    if (
        len(open_arms) == 1
        or max(imbalance[k] for k in open_arms) - least <= threshold + 1e-9
        or (ties == "randomize" and len(preferred) > 1)
        or (ties == "share-p" and len(preferred) == len(open_arms))
    ):
        return shares
    winners = [preferred] if ties == "share-p" else [[k] for k in preferred]
    winners = winners[:1] if ties == "first-listed" else winners
    chances = np.zeros(arms)
    for chosen in winners:
        chances += p * np.array(rescaled(shares, chosen)) / len(winners)
        rest = [k for k in open_arms if k not in chosen]
        chances += (1 - p) * np.array(rescaled(shares, rest)) / len(winners)
    return chances.tolist()


def dbcd(
    design: Design,
    rewards: Rewards,
    patients: Sequence[int],
    open_arms: Sequence[int],
    binary: bool,
) -> Chances:
    if binary:
        rates = [(sum(r) + 0.5) / (len(r) + 1) for r in rewards]
        target = [math.sqrt(p if design["target"] == "rsihr" else p * (1 - p)) for p in rates]
    elif all(len(set(rewards[k])) > 1 for k in open_arms):
        target = [statistics.stdev(r) if k in open_arms else 0 for k, r in enumerate(rewards)]
    else:
        target = [1] * len(rewards)
    if not all(patients[k] for k in open_arms):
        return [1] * len(rewards)
    return [
        t * (t / max(n, 1)) ** design.get("gamma", 2) for t, n in zip(target, patients, strict=True)
    ]


def quota(shares: Chances, wave: int) -> list[int]:
    places = [math.floor(wave * share) for share in shares]
    by_remainder = sorted(range(len(shares)), key=lambda k: round(places[k] - wave * shares[k], 5))
    for k in by_remainder[: wave - sum(places)]:
        places[k] += 1
    return places


def is_known(delay: Design, index: int, record: Record, enrolled: int, day: Any) -> bool:
    return (
        index < enrolled - delay.get("patients", 0)
        and ("days" not in delay or record["day"] + delay["days"] <= day)
        and ("known_on" not in delay or (record[delay["known_on"]] or math.inf) <= day)
    )


class Rule:
    """A protocol's `design`, for outcomes where higher is better."""

    def __init__(self, design: Design, arms: int, binary: bool) -> None:
        self.design, self.arms, self.binary = design, arms, binary
        burn_in = design.get("burn_in", 0)
        if not isinstance(burn_in, dict):
            burn_in = {"patients": burn_in, "design": {"algorithm": "simple"}}
        self.burn_in, self.opening = burn_in["patients"], burn_in["design"]
        self.memory: dict[object, Any] = {}

    def recalled(self, what: str, history: History, compute: Callable[[], Any]) -> Any:
        key = what, *((id(record), arm) for record, arm in history)
        if key not in self.memory:
            self.memory[key] = compute(), history
        return self.memory[key][0]

    def known(self, history: History, delay: Design, enrolled: int, day: Any) -> Known:
        design = self.design
        read = design.get("outcome_as_seen") or design.get("adapts_on") or "y"
        return [
            (index, arm, record[read])
            for index, (record, arm) in enumerate(history)
            if record[read] is not None and is_known(delay, index, record, enrolled, day)
        ]

    def by_arm(self, known: Known) -> Rewards:
        return [[y for _, arm, y in known if arm == k] for k in range(self.arms)]

    def in_window(self, arm: int, patient: int) -> bool:
        window = self.design.get("open", {}).get(ARMS[arm], {})
        return bool(window.get("from_patient", 1) <= patient <= window.get("to_patient", patient))

    def dropped(self, history: History, record: Record) -> list[int]:
        dropped: list[int] = []
        records = [*(past for past, _ in history), record]
        for n in self.design.get("drop_arms", {}).get("after_patients", []):
            if n <= len(history):
                review = partial(self.losers, history[:n], records[n], dropped)
                dropped = dropped + self.recalled("review", history[:n], review)
        return dropped

    def losers(self, history: History, record: Record, dropped: list[int]) -> list[int]:
        rule, n = self.design["drop_arms"], len(history)
        delay = rule.get("delay", self.design.get("delay", {}))
        rewards = self.by_arm(self.known(history, delay, n, record.get("day")))
        racing = [k for k in range(self.arms) if k not in dropped and self.in_window(k, n + 1)]
        least = 2 if rule["measure"] == "welch-t" else 1
        judged = [k for k in racing[1:] if len(rewards[k]) >= least]
        measure: Any
        if rule["measure"] == "probability-best":
            measure = chance_of_best(self.design, rewards, racing)
        elif len(rewards[0]) < least:
            return []
        elif least == 2:
            measure = {k: plain.studentized(rewards[k], rewards[0], False) for k in judged}
        else:
            measure = {k: np.mean(rewards[k]) - np.mean(rewards[0]) for k in judged}
        ranked = sorted(judged, key=lambda k: -round(measure[k], 7))
        return [
            k
            for place, k in enumerate(ranked)
            if place
            and (
                place >= rule.get("keep_best", 99)
                or measure[k] < rule.get("below", -math.inf) - 1e-7
            )
        ]

    def open_arms(self, history: History, record: Record) -> list[int]:
        dropped, columns = self.dropped(history, record), self.design.get("unavailable", {})
        return [
            k
            for k in range(self.arms)
            if k not in dropped
            and self.in_window(k, len(history) + 1)
            and not record.get(columns.get(ARMS[k]))
        ]

    def is_forced(self, record: Record) -> bool:
        return bool(record.get(self.design.get("forced", "")))

    def in_force(self, n: int) -> tuple[Design, int, int]:
        """The parameters, the first patient under them, and the first of their updates."""
        if n < self.burn_in:
            return self.opening, 0, 0
        design, start, calendar = self.design, self.burn_in, self.burn_in
        for amendment in self.design.get("amendments", []):
            if amendment["from_patient"] <= n + 1:
                design, start = {**design, **amendment["set"]}, amendment["from_patient"] - 1
                calendar = start if "update_every" in amendment["set"] else calendar
        return design, start, calendar

    def __call__(self, history: History, record: Record) -> Chances:
        if self.is_forced(record):
            return np.eye(self.arms)[record["given"]]
        design, start, calendar = self.in_force(len(history))
        open_arms = self.open_arms(history, record)
        if "adapts_on" in design:
            weights = self.adapt(design, calendar, history, record, open_arms)
        else:
            weights = self.balance(design, start, history, record, open_arms)
        share, chances = design.get("control_share", 0), np.zeros(self.arms)
        sharing = open_arms[1:] if share else open_arms
        if not sharing:
            return np.eye(self.arms)[0]
        own = np.array(rescaled(weights, sharing))[sharing]
        # A quota has its floor before it is rounded.
        floor = 0 if design.get("quota") else design.get("min_probability", 0) / (1 - share)
        chances[sharing] = (1 - share) * (plain.with_floor(own, floor) if floor else own)
        chances[0] += share
        return chances

    def balance(
        self, design: Design, start: int, history: History, record: Record, open_arms: Sequence[int]
    ) -> Chances:
        name, counts = (
            design["algorithm"],
            [[a for _, a in history].count(k) for k in range(self.arms)],
        )
        if name == "minimization":
            return minimization(design, self.arms, history, record, open_arms)
        if name == "big-stick":
            return [n - min(counts) < design["max_imbalance"] for n in counts]
        if name == "urn":
            balls = design.get("initial_balls", 0), design.get("added_balls", 1)
            return [balls[0] + balls[1] * (len(history) - n) for n in counts]
        if name != "permuted-blocks":
            return plain.probabilities(design, self.arms, history, record)
        own = [
            t
            for t in range(start, len(history))
            if not self.is_forced(history[t][0])
            and all(history[t][0][f] == record[f] for f in design.get("strata", []))
        ]
        if len(design["block_sizes"]) > 1:
            return plain.permuted_blocks(design, self.arms, [history[t] for t in own], record)
        block = [round(x) for x in plain.ratio_of(design, self.arms) * design["block_sizes"][0]]
        closes, left = self.design.keys() & {"unavailable", "open", "drop_arms"}, list(block)
        for t in own:
            then = self.open_arms(history[:t], history[t][0]) if closes else range(self.arms)
            left = left if any(left[k] for k in then) else list(block)
            left[history[t][1]] -= 1
        return left if any(left[k] for k in open_arms) else block

    def last_update(
        self, design: Design, calendar: int, history: History, record: Record
    ) -> tuple[int, Any]:
        """The patients enrolled by then, and its day."""
        days, n = [r.get("day", 0) for r, _ in history] + [record.get("day", 0)], len(history)
        listed = design.get("update_at", {})
        if "dates" in listed:
            day = max((d for d in map(day_of, listed["dates"]) if d <= days[n]), default=-1)
            return sum(d < day for d in days), day
        if design["algorithm"] == "explore-then-commit":
            enrolled = self.burn_in
        elif listed:
            enrolled = max((t - 1 for t in listed["patients"] if t - 1 <= n), default=0)
        else:
            enrolled = n - (n - calendar) % design.get("update_every", 1)
        return enrolled, days[enrolled]

    def adapt(
        self,
        design: Design,
        calendar: int,
        history: History,
        record: Record,
        open_arms: Sequence[int],
    ) -> Chances:
        name, arms = design["algorithm"], self.arms
        enrolled, day = self.last_update(design, calendar, history, record)
        known = self.known(history, design.get("delay", {}), enrolled, day)
        rewards = self.by_arm(known)
        if name in ("epsilon-greedy", "explore-then-commit"):
            if not all(rewards[k] for k in open_arms):
                return [1] * arms
            epsilon = design.get("epsilon", 0)
            best = best_of([sum(r) / max(len(r), 1) for r in rewards], open_arms)
            return [epsilon / arms + (1 - epsilon) * share for share in best]
        if name == "thompson":
            racing = list(range(arms)) if design.get("best_among") == "all" else open_arms
            return [p ** design.get("exponent", 1) for p in chance_of_best(design, rewards, racing)]
        if name == "exploration-sampling":
            best = rescaled(
                [max(p, 1e-6) for p in chance_of_best(design, rewards, open_arms)], open_arms
            )
            shares = rescaled([p * (1 - p) for p in best], open_arms)
            if not design.get("quota"):
                return shares
            shares = plain.with_floor(shares, design.get("min_probability", 0))
            dealt = [arm for _, arm in history[enrolled:]]
            return [n - dealt.count(k) for k, n in enumerate(quota(shares, design["update_every"]))]
        if name == "dbcd":
            patients = [[a for _, a in history[:enrolled]].count(k) for k in range(arms)]
            return dbcd(design, rewards, patients, open_arms, self.binary)
        if name == "ucb":
            if unseen := [k for k in open_arms if not rewards[k]]:
                return np.eye(arms)[unseen[0]]
            width = 2 * math.log(len(known))
            bounds = [np.mean(r) + math.sqrt(width / len(r)) if r else 0.0 for r in rewards]
            return best_of(bounds, open_arms)
        if name == "gittins":
            indices = [gittins(sum(r), len(r) - sum(r), design["discount"]) for r in rewards]
            return best_of(indices, open_arms)
        if name == "exp3":
            (low, high), gamma, logs = design.get("bounds", (0, 1)), design["gamma"], [0.0] * arms
            for t, arm, y in known:
                compute = partial(self, history[:t], history[t][0])
                then = self.recalled("chances", history[: t + 1], compute)
                logs[arm] += gamma * min(max((y - low) / (high - low), 0), 1) / (arms * then[arm])
            shares = rescaled([math.exp(x - max(logs)) for x in logs], open_arms)
            return [gamma / arms + (1 - gamma) * share for share in shares]
        return plain.adaptive_rule(design, rewards, True)

    def concurrent(self, history: History, arms: Sequence[int]) -> History:
        """The patients who could have had two of these arms."""
        return [
            (record, arm)
            for t, (record, arm) in enumerate(history)
            if not self.is_forced(record)
            and len(set(self.open_arms(history[:t], record)) & set(arms)) > 1
        ]


def at_look(history: History, look: Design, delay: Design, endpoint: str) -> History:
    """The patients randomized by a look, with the outcomes that it saw under "y"."""
    if "date" in look:
        day = day_of(look["date"])
        clock = sum(record["day"] <= day for record, _ in history)
    elif "outcomes" in look:
        clock, day = look["outcomes"] + delay.get("patients", 0), None
    else:
        clock = look["patients"]
        day = history[clock - 1][0].get("day")
    column = look.get("as_it_stood", {}).get(endpoint, endpoint)
    return [
        ({**record, "y": record[column] if is_known(delay, t, record, clock, day) else None}, arm)
        for t, (record, arm) in enumerate(history[:clock])
    ]


def stop(
    history: History,
    interim: Design,
    measure: Callable[[str, History], float],
    two_sided: bool = False,
    binding_only: bool = False,
) -> tuple[int, str]:
    """The look, from 1, at which a whole trial's history stops, and why.

    `measure(name, history)` gives a statistic, for which higher is better.
    """
    futility = interim.get("futility", {})
    endpoint, delays = futility.get("endpoint", "y"), interim.get("delay", {})
    for number, look in enumerate(interim["looks"][:-1], 1):
        if "efficacy" in look:
            value = measure(interim["statistic"], at_look(history, look, delays.get("y", {}), "y"))
            if value >= look["efficacy"] - 1e-9:
                return number, "efficacy"
            if two_sided and value <= 1e-9 - look["efficacy"]:
                return number, "harm"
        if "futility" in look and (futility.get("binding") or not binding_only):
            seen = at_look(history, look, delays.get(endpoint, {}), endpoint)
            value = measure(futility.get("statistic", interim["statistic"]), seen)
            if value < look["futility"] - 1e-9:
                return number, "futility"
    return len(interim["looks"]), "final"

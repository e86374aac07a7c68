"""Small trials with every feature of conduct, from the plain generator."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

import numpy as np

from trialtest.selftest import plain, plain_conduct
from trialtest.selftest.cases import BLOCKS, MINIMIZATION, Case, trial_of
from trialtest.selftest.catalogue import NORMAL, Keys, adaptive
from trialtest.selftest.plain import History, Record
from trialtest.trial import Outcome, Trial

START = date(2025, 3, 1)
ENDPOINTS = ("y", "seen", "z")


def on_day(days: int) -> str:
    return (START + timedelta(days)).isoformat()


@dataclass(frozen=True)
class Conducted(Case):
    """Besides y, a record has `seen`, y before cleaning, and z, an endpoint that goes with y."""

    interim: Keys | None = None
    analysis: Keys = field(default_factory=dict)

    @property
    def rule(self) -> plain_conduct.Rule:
        return plain_conduct.Rule(self.design, self.arms, self.binary)

    def records(
        self, patients: int, rng: np.random.Generator, missing: float = 0.1, drift: float = 0.0
    ) -> list[Record]:
        time = np.linspace(0, drift, patients)
        latent, noise = rng.normal(size=(2, patients))
        seen = np.where(rng.random(patients) < 0.2, noise, latent)
        columns = np.array([latent, seen, 0.7 * (latent + noise)]) + time - drift / 2
        columns = (columns > 0).astype(float) if self.binary else columns.round(2)
        days = plain_conduct.day_of(on_day(0)) + np.cumsum(rng.integers(0, 3, patients))
        draws = rng.random((patients, 8))
        return [
            {
                **{e: None if u[0] < missing else y for e, y in zip(ENDPOINTS, ys, strict=True)},
                **{f: "uv"[int(2 * x)] for f, x in zip("fgh", u[1:4], strict=True)},
                "day": day,
                "known": day + 1 + int(8 * u[4]),
                "forced": int(u[5] < 0.15),
                "given": int(self.arms * u[6]),
                "no_b": int(u[7] < 0.25),
            }
            for ys, day, u in zip(columns.T.tolist(), days.tolist(), draws.tolist(), strict=True)
        ]

    def mapping(self, *analyses: Keys, **sections: Any) -> dict[str, Any]:
        mapping = super().mapping(*({**self.analysis, **each} for each in analyses), **sections)
        mapping["data"]["randomized_on"] = "day"
        mapping["endpoints"] = {e: {**mapping["endpoints"]["y"], "column": e} for e in ENDPOINTS}
        if self.interim:
            mapping["interim"] = {"monitors": "a0", **self.interim}
            if not self.design.keys() & {"adapts_on", "drop_arms"}:
                mapping["interim"].setdefault("delay", {e: {"patients": 0} for e in ("y", "z")})
        return mapping

    def trial(self, history: History) -> Trial:
        return trial(history)

    def reaching(self, look: int) -> Conducted:
        return replace(self, interim={**(self.interim or {}), "reached": look})

    def measure(self, name: str, history: History, rule: plain_conduct.Rule | None = None) -> float:
        """As the looks see it: B against A, among the patients who could have had either."""
        if name == "max-t":
            return max(
                plain.pair_statistic("studentized", history, (k, 0), self.binary)
                for k in range(1, self.arms)
            )
        if self.design.keys() & {"forced", "unavailable", "open", "drop_arms"}:
            history = (rule or self.rule).concurrent(history, (0, 1))
        return plain.pair_statistic(name, history, (1, 0), self.binary)


def trial(history: History) -> Trial:
    made = trial_of(history)
    return replace(made, outcomes={name: Outcome(made.numbers[name]) for name in ENDPOINTS})


def features(patients: int) -> dict[str, Conducted]:
    """Each feature alone, and many together, with its milestones spread over so many patients."""

    def at(*shares: float) -> list[int]:
        return [max(2, round(share * patients)) for share in shares]

    greedy, thompson = (
        adaptive("epsilon-greedy", epsilon=0.4),
        adaptive("thompson", min_probability=0.1),
    )
    unequal = {"ratio": {"A": 1, "B": 2}}
    early, middle, late = at(0.3, 0.5, 0.7)
    drop = {"after_patients": [middle, late]}
    closing = {"unavailable": {"B": "no_b"}, "open": {"C": {"from_patient": early}}}
    return {
        "delay-days": Conducted({**greedy, "delay": {"days": 3}}),
        "known-on": Conducted({**thompson, "delay": {"known_on": "known"}}, binary=True),
        "listed-patients": Conducted(
            {**greedy, "update_at": {"patients": [early, late]}, "delay": {"patients": 1}}
        ),
        "listed-dates": Conducted(
            {
                **thompson,
                "update_at": {"dates": [on_day(early), on_day(late)]},
                "delay": {"days": 1},
            },
            binary=True,
        ),
        "as-seen": Conducted({**greedy, "outcome_as_seen": "seen"}),
        "unequal-burn-in": Conducted(
            {
                **greedy,
                "burn_in": {
                    "patients": middle,
                    "design": {**BLOCKS, "block_sizes": [3], **unequal},
                },
            }
        ),
        "control-share": Conducted(
            {**thompson, "control_share": 0.4, "min_probability": 0.2}, 3, True
        ),
        "forced-blocks": Conducted({**BLOCKS, "block_sizes": [4], "forced": "forced"}),
        "forced-greedy": Conducted({**greedy, "forced": "forced", "update_every": 2}),
        "drop-by-mean": Conducted(
            {
                "algorithm": "simple",
                "drop_arms": {**drop, "endpoint": "y", "measure": "mean-difference", "below": 0},
            },
            3,
        ),
        "drop-by-t": Conducted(
            {
                **BLOCKS,
                "block_sizes": [3],
                "drop_arms": {
                    "after_patients": [late],
                    "endpoint": "y",
                    "measure": "welch-t",
                    "keep_best": 1,
                },
            },
            3,
        ),
        "drop-by-posterior": Conducted(
            {**thompson, "drop_arms": {**drop, "measure": "probability-best", "below": 0.3}},
            3,
            True,
        ),
        "closing-blocks": Conducted({**BLOCKS, "block_sizes": [3], **closing}, 3),
        "closing-minimization": Conducted({**MINIMIZATION, **closing}, 3),
        "closing-greedy": Conducted({**greedy, **closing, "min_probability": 0.2}, 3),
        "closing-rescaled": Conducted({**thompson, **closing, "best_among": "all"}, 3, True),
        "amended-greedy": Conducted(
            {
                **greedy,
                "update_every": 2,
                "amendments": [
                    {"from_patient": middle, "set": {"epsilon": 0.1}},
                    {"from_patient": late + 1, "set": {"update_every": 3}},
                ],
            }
        ),
        "amended-blocks": Conducted(
            {
                **BLOCKS,
                "block_sizes": [2],
                "amendments": [{"from_patient": middle, "set": {"block_sizes": [3], **unequal}}],
            }
        ),
        "divided-counts": Conducted({**MINIMIZATION, **unequal, "ratio_method": "divide-counts"}),
        "divided-range": Conducted(
            {
                **MINIMIZATION,
                "ratio": {"A": 1, "B": 2, "C": 2},
                "ratio_method": "divide-counts",
                "imbalance": "range",
                "ties": "share-p",
            },
            3,
        ),
        "threshold": Conducted(
            {**MINIMIZATION, "imbalance": "range", "threshold": 2, "overall_weight": 2}
        ),
        "hierarchical": Conducted(
            {**MINIMIZATION, "imbalance": "hierarchical", "limits": [2, 2, 3, 2]}, 3
        ),
        "ties-randomize": Conducted({**MINIMIZATION, "ties": "randomize"}, 3),
        "ties-first": Conducted({**MINIMIZATION, "ties": "first-listed"}, 3),
        "big-stick": Conducted({"algorithm": "big-stick", "max_imbalance": 2}),
        "urn": Conducted({"algorithm": "urn", "added_balls": 2}, 3),
        "dbcd-neyman": Conducted(adaptive("dbcd", target="neyman", burn_in=2)),
        "dbcd-neyman-binary": Conducted(adaptive("dbcd", target="neyman", gamma=1.5), binary=True),
        "dbcd-rsihr": Conducted(adaptive("dbcd", target="rsihr", update_every=2), 3, True),
        "exploration": Conducted(adaptive("exploration-sampling"), 3, True),
        "exploration-quota": Conducted(
            adaptive("exploration-sampling", quota=True, update_every=4), 3, True
        ),
        "explore-then-commit": Conducted(adaptive("explore-then-commit", burn_in=late)),
        "gittins": Conducted(
            adaptive("gittins", discount=0.9, burn_in=early, min_probability=0.1), binary=True
        ),
        "exp3": Conducted(adaptive("exp3", gamma=0.4, bounds=[-1, 1], delay={"patients": 1}), 3),
        "together": Conducted(
            {
                **thompson,
                **closing,
                "outcome_as_seen": "seen",
                "burn_in": {
                    "patients": early,
                    "design": {**BLOCKS, "block_sizes": [4], "ratio": {"A": 2, "B": 1, "C": 1}},
                },
                "update_every": 2,
                "delay": {"days": 1},
                "control_share": 0.35,
                "forced": "forced",
                "drop_arms": {
                    "after_patients": [late],
                    "measure": "probability-best",
                    "below": 0.25,
                },
                "amendments": [{"from_patient": middle + 1, "set": {"exponent": 0.5}}],
            },
            3,
            True,
        ),
    }


NORMAL_POSTERIORS = {
    "exploration-normal": Conducted(adaptive("exploration-sampling", **NORMAL), 3),
    "closing-normal-4": Conducted(adaptive("thompson", **NORMAL, unavailable={"B": "no_b"}), 4),
    "drop-normal": Conducted(
        adaptive(
            "thompson",
            **NORMAL,
            drop_arms={"after_patients": [8], "measure": "probability-best", "keep_best": 1},
        ),
        3,
    ),
}


def with_looks(patients: int, bar: float) -> dict[str, Conducted]:
    """Stopping rules. `bar` is the first efficacy boundary."""
    early, late = round(0.45 * patients), round(0.7 * patients)
    greedy = adaptive("epsilon-greedy", epsilon=0.5)
    both = [
        {"patients": early, "efficacy": bar, "futility": -0.3},
        {"patients": late, "efficacy": 0.8 * bar, "futility": 0},
        {},
    ]
    efficacy = [{"patients": early, "efficacy": bar}, {"patients": late, "efficacy": 0.8 * bar}, {}]
    t = {"statistic": "studentized"}
    binding = {"futility": {"statistic": "mean-difference", "binding": True}}
    everything = features(patients)["together"]
    return {
        "efficacy": Conducted(greedy, interim={**t, "looks": efficacy}, analysis=t),
        "two-sided": Conducted(
            greedy,
            interim={**t, "looks": both, **binding},
            analysis={**t, "alternative": "two-sided"},
        ),
        "futility-on-another-statistic": Conducted(
            greedy, interim={**t, "looks": both, **binding}, analysis={"statistic": "wilcoxon"}
        ),
        "futility-not-binding": Conducted(MINIMIZATION, interim={**t, "looks": both}, analysis=t),
        "futility-on-another-endpoint": Conducted(
            MINIMIZATION,
            interim={**t, "looks": both, "futility": {"endpoint": "z", "binding": True}},
            analysis={"null_hypothesis": "joint"},
        ),
        "by-date-as-it-stood": Conducted(
            {**greedy, "delay": {"days": 1}},
            interim={
                **t,
                "delay": {"y": {"days": 1}},
                "looks": [
                    {"date": on_day(late + 1), "efficacy": bar, "as_it_stood": {"y": "seen"}},
                    {},
                ],
            },
        ),
        "after-enrolment": Conducted(
            {**greedy, "delay": {"patients": patients - early}},
            interim={
                **t,
                "delay": {"y": {"patients": patients - early}},
                "looks": [
                    {"outcomes": late, "efficacy": bar},
                    {"outcomes": patients - 1, "efficacy": bar},
                    {},
                ],
            },
        ),
        "pair-among-three": Conducted(
            greedy,
            3,
            interim={**t, "looks": both, **binding},
            analysis={**t, "compare": ["B", "A"]},
        ),
        "everything": replace(
            everything,
            interim={
                "statistic": "max-t",
                "delay": {"y": {"days": 1}},
                "looks": both,
                "futility": {"binding": True},
            },
            analysis={"statistic": "max-t", "counts": "all"},
        ),
    }

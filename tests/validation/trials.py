"""Simulated trials with the flaws of real ones, for the coherence tests and benchmarks/grid.py."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from trialtest.engine.plan import lay_out
from trialtest.engine.sampling import draw_replays
from trialtest.engine.scheme import Scheme
from trialtest.protocol.loader import load
from trialtest.trial import Factor, Outcome, Trial

BLOCKS = {"algorithm": "permuted-blocks", "block_sizes": [4]}
THOMPSON = {"algorithm": "thompson", "min_probability": 0.1}
NORMAL_PRIOR = {"sd": 1, "prior": {"mean": 0, "sd": 3}}
LOOKS = {
    "monitors": "primary",
    "spending": "pocock",
    "looks": [{"patients": 100}, {"patients": 200}],
}


@dataclass(frozen=True)
class DesignCase:
    design: dict
    patient_count: int = 200
    arms: tuple = ("C", "T")
    trend: float = 0.0
    """The change in prognosis over the trial, on the outcome's latent scale."""
    site_count: int = 4
    interim: dict | None = None


DESIGNS = {
    "blocks": DesignCase(BLOCKS, trend=1),
    "small": DesignCase({"algorithm": "simple"}, 40),
    "3:1": DesignCase({**BLOCKS, "ratio": {"C": 1, "T": 3}}),
    "minimization": DesignCase(
        {"algorithm": "minimization", "factors": ["site", "stage"], "p": 0.8}, site_count=10
    ),
    "small sites": DesignCase({**BLOCKS, "strata": ["site"]}, site_count=50),
    "amended": DesignCase(
        {
            "algorithm": "simple",
            "amendments": [{"from_patient": 101, "set": {"ratio": {"C": 1, "T": 3}}}],
        },
        trend=1,
    ),
    "reversed": DesignCase(
        {
            "algorithm": "simple",
            "ratio": {"C": 3, "T": 1},
            "amendments": [{"from_patient": 201, "set": {"ratio": {"C": 1, "T": 3}}}],
        },
        400,
        trend=1,
    ),
    "forced": DesignCase(
        {"algorithm": "minimization", "factors": ["stage"], "p": 0.8, "forced": "flag"}
    ),
    "unavailable": DesignCase({**BLOCKS, "strata": ["stage"], "unavailable": {"T": "flag"}}),
    "commit": DesignCase(
        {"algorithm": "explore-then-commit", "adapts_on": "y", "burn_in": 100}, trend=2
    ),
    "platform": DesignCase(
        {"algorithm": "simple", "control_share": 0.3, "open": {"X": {"from_patient": 121}}},
        240,
        ("C", "T", "X"),
        trend=1,
    ),
    "thompson": DesignCase({**THOMPSON, "adapts_on": "y", "update_every": 10}, trend=1),
    "greedy": DesignCase(
        {"algorithm": "epsilon-greedy", "adapts_on": "y", "epsilon": 0.3}, trend=2
    ),
    "secondary": DesignCase({**THOMPSON, "adapts_on": "response", "update_every": 20}, trend=1),
    "secondary, each patient": DesignCase({**THOMPSON, "adapts_on": "response"}, trend=1),
    "contextual": DesignCase(
        {**THOMPSON, "algorithm": "linear-thompson", "adapts_on": "y", "covariates": ["x"], "sd": 1}
    ),
    "looks": DesignCase(BLOCKS, interim=LOOKS),
}

ENDPOINTS = {
    "continuous": {"type": "continuous", "column": "y"},
    "visits": {
        "type": "continuous",
        "column": "y",
        "table": "visits",
        "visit": "visit",
        "visits": ["1", "2", "3"],
        "target_visit": "3",
    },
    "binary": {"type": "binary", "column": "y"},
    "ordinal": {"type": "ordinal", "column": "y", "levels": [0, 1, 2, 3, 4]},
    "count": {"type": "count", "column": "y", "exposure": "exposure"},
    "time": {"type": "time-to-event", "time": "y", "event": "event"},
}
# By kind of outcome, its endpoint.
OUTCOMES = {
    "normal": "continuous",
    "unequal variance": "continuous",
    "unequal dropout": "continuous",
    "skewed": "continuous",
    "score": "continuous",
    "floor": "continuous",
    "visits": "visits",
    "visits, unequal variance": "visits",
    "common": "binary",
    "rare": "binary",
    "near 1": "binary",
    "ordinal": "ordinal",
    "rare ordinal": "ordinal",
    "count": "count",
    "rare count": "count",
    "time": "time",
    "rare time": "time",
}
_BASE_RATES = {"common": 0.35, "rare": 0.04, "near 1": 0.96}


@dataclass(frozen=True)
class Case:
    design_name: str
    outcome: str
    analysis: dict = field(hash=False)
    effect: float | None = None
    """The true effect on the analysis's scale. Default: none."""

    def __str__(self):
        options = " ".join(f"{key}={value}" for key, value in self.analysis.items())
        return f"{self.design_name} | {self.outcome} | {options} | effect {self.truth:g}"

    @property
    def design(self):
        return DESIGNS[self.design_name]

    @property
    def kind(self):
        return OUTCOMES[self.outcome]

    @property
    def scale(self):
        is_ratio = self.kind in ("ordinal", "count", "time")
        return self.analysis.get("effect", "ratio" if is_ratio else "difference")

    @property
    def truth(self):
        return float(self.scale != "difference") if self.effect is None else self.effect

    def build_mapping(self, **overrides):
        design, interim = dict(self.design.design), self.design.interim
        if (
            design == {**design, "algorithm": "thompson", "adapts_on": "y"}
            and self.kind != "binary"
        ):
            design |= NORMAL_PRIOR
        # A look's share of α needs more replays, or the interval would take more than its test.
        resamples = 999 if interim else 199
        analysis = {
            "id": "primary",
            "endpoint": "y",
            "compare": ["T", "C"],
            "alternative": "two-sided",
            "alpha": 0.05,
            "confidence_interval": {"level": 0.95},
            "baselines": [],
            **({} if self.analysis.get("method") == "asymptotic" else {"resamples": resamples}),
            **self.analysis,
            **overrides,
        }
        data = {"subject": "id", "order": "id", "arm": "arm", "randomized_on": "day"}
        if interim:
            timing = (
                {"days_per_unit": 1} if self.kind == "time" else {"delay": {"y": {"patients": 0}}}
            )
            interim = interim | timing
        return {
            "format": 1,
            "study": {"id": "SIMULATED"},
            "seed": 0,
            "arms": list(self.design.arms),
            "data": data | ({"tables": {"visits": {}}} if self.kind == "visits" else {}),
            "endpoints": {
                "y": {**ENDPOINTS[self.kind], "better": "higher"},
                "response": {"type": "binary", "column": "response", "better": "higher"},
            },
            "design": design,
            "analyses": [{key: value for key, value in analysis.items() if value is not None}],
            **({"interim": interim} if interim else {}),
        }

    @cached_property
    def protocol(self):
        return load(self.build_mapping()).protocol

    def draw_trial(self, seed):
        rng, design = np.random.default_rng([seed, *str(self).encode()]), self.design
        size = design.patient_count
        site = rng.permutation(np.arange(size, dtype=np.int32) % design.site_count)
        stage, x = rng.integers(0, 2, size, np.int32), rng.normal(size=size)
        terms = {*self.analysis.get("strata", ()), *self.analysis.get("covariates", ())}
        components = {
            "site": 0.4 * rng.normal(size=design.site_count)[site],
            "stage": 0.6 * (stage - 0.5),
            "x": 0.6 * x,
            "trend": design.trend * np.linspace(-0.5, 0.5, size),
        }
        # An odds or hazard ratio has one true value only given all that predicts the outcome.
        is_collapsible = self.kind not in ("ordinal", "time") and self.scale != "odds-ratio"
        prognosis = np.zeros(size)
        for name, component in components.items():
            if self.effect is None or is_collapsible or name in terms:
                prognosis += component
        is_treated = np.array(design.arms) == "T"
        outcomes = {
            "y": self._draw_outcomes(rng, prognosis[:, None], is_treated),
            "response": {"values": 1.0 * (rng.random((size, 1)) < 0.3 + 0.25 * is_treated)},
        }
        factors = {
            "site": Factor(site, tuple(f"S{index:02}" for index in range(design.site_count))),
            "stage": Factor(stage, ("early", "late")),
        }
        numbers = {"x": x, "day": 2.0 * np.arange(size)}
        # Only late-stage patients are forced, or cannot get the treatment.
        numbers["flag"] = stage * (rng.random(size) < 0.3) * 1.0

        def build_trial(assigned):
            chosen = np.arange(size), assigned
            observed = {
                name: Outcome(**{key: table[chosen] for key, table in tables.items()})
                for name, tables in outcomes.items()
            }
            return Trial(assigned, observed, factors, numbers, drawn=True)

        protocol = self.protocol
        plan = lay_out(protocol.design, protocol.setting(), build_trial(np.zeros(size, np.int8)))
        reads = protocol.design.reads
        rewards = np.ascontiguousarray(outcomes[reads]["values"]) if reads else plan.rewards
        replays = draw_replays(plan, Scheme(rewards), f"validation/{self}", seed, 1)
        return build_trial(replays.arms[:, 0].copy())

    def _draw_outcomes(self, rng, prognosis, is_treated):
        """The fields of an `Outcome`, each [patient, arm]. One patient in ten drops out."""
        size, shape = len(prognosis), (len(prognosis), len(is_treated))
        linked = self.truth if self.scale == "difference" else math.log(self.truth)
        effect, is_lost = linked * is_treated, rng.random((size, 1)) < 0.1
        uniform, noise = rng.random((size, 1)), rng.normal(size=(size, 1))
        if "unequal variance" in self.outcome:
            sd = np.where(is_treated, 0.7, 1.4)
        else:
            sd = np.ones(len(is_treated))
        extras = {}
        match self.outcome:
            case "normal" | "unequal variance":
                values = prognosis + sd * noise + effect
            case "unequal dropout":
                values = prognosis + noise + effect
                is_lost = uniform < np.where(is_treated, 0.3, 0.05)
            case "skewed":
                values = np.exp(0.4 * prognosis + 0.7 * noise) + effect
            case "score":
                values = np.clip(np.round(5 + prognosis + 1.5 * noise), 0, 10) + effect
            case "floor":
                days = np.clip(np.round(20 + 3 * prognosis + 5 * noise), 0, 28)
                values = np.where(uniform < 0.35, 0, days) + effect
            case "visits" | "visits, unequal variance":
                errors = 0.7 * (noise[..., None] + rng.normal(size=(size, 1, 3)))
                growth = effect[:, None] * np.array([0.3, 0.7, 1])
                by_visit = prognosis[..., None] + sd[:, None] * errors + growth
                last_visit = rng.choice(3, (size, 1, 1), p=[0.1, 0.1, 0.8])
                by_visit = np.where(np.arange(3) > last_visit, np.nan, by_visit)
                return {"values": by_visit[..., 2], "by_visit": by_visit}
            case "common" | "rare" | "near 1":
                values = 1.0 * (uniform < self._compute_risks(prognosis, effect))
            case "ordinal" | "rare ordinal":
                latent = prognosis + effect + rng.logistic(size=(size, 1))
                latent -= 5 * (self.outcome == "rare ordinal")
                values = np.digitize(latent, [-1.5, 0, 1, 2.5]).astype(float)
            case "count" | "rare count":
                exposure = rng.uniform(0.5, 1.5, (size, 1))
                rate = (1.5 if self.outcome == "count" else 0.08) * rng.gamma(2, 0.5, (size, 1))
                values = rng.poisson(rate * exposure * np.exp(0.7 * prognosis + effect)) * 1.0
                extras["exposure"] = np.broadcast_to(exposure, shape)
            case _:
                hazard = (1 if self.outcome == "time" else 0.06) * np.exp(effect - prognosis)
                times = np.ceil(100 * (-np.log(uniform) / hazard) ** (1 / 1.3))
                censoring = np.ceil(np.where(is_lost, 200 * rng.random((size, 1)), 200))
                return {"values": np.minimum(times, censoring), "events": times <= censoring}
        return {"values": np.where(is_lost, np.nan, np.broadcast_to(values, shape)), **extras}

    def _compute_risks(self, prognosis, effect):
        base = _BASE_RATES[self.outcome]
        if self.scale == "odds-ratio" or self.effect is None:
            return 1 / (1 + np.exp(-math.log(base / (1 - base)) - prognosis - effect))
        risks = base + min(base, 1 - base) * 0.7 * np.tanh(prognosis)
        return risks + effect if self.scale == "difference" else risks * np.exp(effect)

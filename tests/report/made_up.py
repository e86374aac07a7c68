"""Made-up results of any shape, so that the layout is tested without running an analysis."""

import math
from datetime import UTC, datetime

from trialtest.protocol import Protocol
from trialtest.report.provenance import Amendment, ListedInput, LockStatus, Provenance
from trialtest.results import StudyResults

RESULTS_SHA256 = "0123456789abcdef" * 4


def bell(centre=0.0, width=1.0, bins=30):
    steps = [-3.5 + 7 * i / bins for i in range(bins + 1)]
    heights = [math.exp(-((x + 3.5 / bins) ** 2) / 2) for x in steps[:-1]]
    return {
        "edges": [centre + width * x for x in steps],
        "shares": [height / sum(heights) for height in heights],
    }


def interval(lower, upper, centre=1.0, **more):
    values = [centre + step / 5 for step in range(-8, 9)]
    return {
        "lower": lower,
        "upper": upper,
        "level": 0.95,
        "exact": True,
        "method": "The replay test was inverted.",
        "assumptions": ["The treatment shifts every outcome by the same amount."],
        "curve": {
            "values": values,
            "p_values": [math.erfc(abs(value - centre) / 0.5) for value in values],
            "threshold": 0.05,
        },
    } | more


def analysis(arms, **changes):
    return {
        "endpoint": "score",
        "compare": [arms[1], arms[0]],
        "question": "pair",
        "population": "All randomized patients",
        "null_hypothesis": "No patient's outcome depends on which of the two arms they received.",
        "assumptions": ["The protocol states the algorithm that assigned the patients."],
        "method": "replay",
        "method_description": "The algorithm was run again on the observed outcomes.",
        "statistic_name": "studentized",
        "statistic_description": "The difference in means over its standard error.",
        "alternative": "greater",
        "alpha": 0.025,
        "effect": "difference",
        "statistic": 2.81,
        "p_value": 0.00312,
        "exact": True,
        "reject": True,
        "mc_error": 0.00018,
        "resamples": 100_000,
        "critical_values": {"upper": 1.97},
        "distribution": bell(),
        "estimate": 1.0,
        "estimate_method": "The shift at which the two tails are equal.",
        "confidence_interval": interval(0.307, 1.693),
        "baselines": {
            "t": {
                "title": "Welch's t test",
                "assumes": "Assignments that do not depend on earlier outcomes.",
                "valid_under_adaptation": False,
                "p_value": 0.0011,
                "effect": "difference",
                "estimate": 1.04,
                "confidence_interval": interval(0.41, 1.67, curve=None),
            }
        },
    } | changes


def study(arms=("placebo", "active"), analyses=None, title="Change in score", results=(), **keys):
    """Results and their protocol. `analyses` maps an id to what differs from `analysis`."""
    arms = list(arms)
    made = {name: analysis(arms, **each) for name, each in (analyses or {"primary": {}}).items()}
    runs = list(range(2, 40 * len(arms) + 1, 2))
    drift = [[1 + index * t / runs[-1] for index in range(len(arms))] for t in runs]
    course = {arm: [row[index] / sum(row) for row in drift] for index, arm in enumerate(arms)}
    scores = {
        arm: {
            "patients": 40,
            "missing": index,
            "mean": index / 2,
            "sd": 1.5,
            "quartiles": [index / 2 - 1, index / 2, index / 2 + 1],
            "histogram": bell(index / 2, 1.5, 14),
        }
        for index, arm in enumerate(arms)
    }
    responses = {arm: {"patients": 40, "missing": 0, "events": 13, "mean": 0.325} for arm in arms}
    record = {
        "study_id": "MADE-UP",
        "seed": 7,
        "arms": arms,
        "patients": dict.fromkeys(arms, 40),
        "design": {
            "algorithm": "simple",
            "title": "Simple randomization",
            "description": ["Each patient's arm is drawn independently."],
            "parameters": {"ratio": dict.fromkeys(arms, 1)},
        },
        "conduct": {
            "allocation": {"patients": runs, "probabilities": course, "shares": course},
            "log10_ratio_to_equal": 1.5,
        },
        "endpoints": {
            "score": {"title": title, "type": "continuous", "better": "higher", "arms": scores},
            "response": {
                "title": "Response",
                "type": "binary",
                "better": "higher",
                "arms": responses,
            },
        },
        "analyses": made,
    }
    plan = {"endpoint": "score", "statistic": "studentized", "alternative": "greater"}
    plan |= {"alpha": 0.025, "resamples": 100_000} | keys.pop("plan", {})
    protocol = {
        "format": 1,
        "study": {"id": "MADE-UP", "title": "A made-up trial"},
        "seed": 7,
        "arms": arms,
        "endpoints": {"score": {"type": "continuous", "column": "y", "better": "higher"}},
        "design": {"algorithm": "simple"},
        "analyses": [plan | {"id": name} for name in made],
    }
    return StudyResults(**record | dict(results)), Protocol(**protocol | keys)


def lock(*unblinded, reason="The sample size was raised."):
    amendments = (
        Amendment(
            date=f"2026-05-{day + 1:02}T09:00:00Z",
            author="Trial statistician",
            reason=reason,
            changed=("analyses.primary.alpha", "seed"),
            unblinded=seen,
            sha256=str(day % 10) * 64,
        )
        for day, seen in enumerate(unblinded)
    )
    return LockStatus(date="2026-03-04T10:00:00Z", sha256="c" * 64, amendments=tuple(amendments))


def provenance(**changes):
    fields = {
        "results_sha256": RESULTS_SHA256,
        "protocol_sha256": "b" * 64,
        "created": datetime(2026, 11, 30, 12, 0, tzinfo=UTC),
        "inputs": (ListedInput(role="data", name="trial.csv", sha256="d" * 64),),
        "versions": {"trialtest": "0.1.0", "python": "3.11.7"},
        "command": "trialtest run made-up.yaml",
    }
    return Provenance(**fields | changes)

"""Two-arm trials with a binary outcome, drawn by rules that are written apart from the product."""

import numpy as np
import pandas as pd

ARMS = ("placebo", "active")
# A state has four counts on its last axis, at the index 2 × arm + outcome.
STATE_SIZE = 4


def compute_urn_probability(state):
    return (1 + state[..., 0] + state[..., 3]) / (2 + state.sum(axis=-1))


def compute_block_probability(state):
    position = state.sum(axis=-1)
    return (2 * (position // 4 + 1) - state[..., 2] - state[..., 3]) / (4 - position % 4)


def compute_greedy_probability(state, epsilon=0.4):
    lead = state[..., 3] * state[..., 0] - state[..., 1] * state[..., 2]
    return 0.5 + np.sign(lead) * (1 - epsilon) / 2


# By name: the protocol's design, and the probability of the active arm in a state.
DESIGNS = {
    "urn": ({"algorithm": "play-the-winner", "adapts_on": "y"}, compute_urn_probability),
    "blocks": ({"algorithm": "permuted-blocks", "block_sizes": [4]}, compute_block_probability),
    "greedy": (
        {"algorithm": "epsilon-greedy", "epsilon": 0.4, "adapts_on": "y"},
        compute_greedy_probability,
    ),
}


def draw_table(compute_probability, patient_count, seed=1):
    rng, state, rows = np.random.default_rng(seed), np.zeros(STATE_SIZE, int), []
    for index in range(patient_count):
        probability = float(compute_probability(state))
        arm = int(rng.random() < probability)
        outcome = int(rng.random() < 0.4 + 0.2 * arm)
        state[2 * arm + outcome] += 1
        rows.append((f"SUBJ-{index:04}", index + 1, ARMS[arm], outcome, probability))
    return pd.DataFrame(rows, columns=["id", "seq", "arm", "y", "probability"])


def build_protocol(design, **keys):
    analysis = {"id": "primary", "endpoint": "y", "statistic": "mean-difference", "baselines": []}
    return {
        "format": 1,
        "study": {"id": "privacy"},
        "seed": 1,
        "arms": list(ARMS),
        "data": {"subject": "id", "order": "seq", "arm": "arm"},
        "endpoints": {"y": {"type": "binary", "column": "y", "better": "higher"}},
        "design": design,
        "analyses": [{**analysis, "alternative": "greater", "alpha": 0.025, "resamples": 99}],
        **keys,
    }

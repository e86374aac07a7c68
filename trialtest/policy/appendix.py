"""What adapting did for the patients of a real trial, estimated from the arms that they got."""

import numpy as np

from trialtest.designs.adaptive import Adaptive
from trialtest.policy.regrets import estimated_rewards, regret
from trialtest.protocol import Protocol
from trialtest.results import PolicyEstimates, PolicyPerformance
from trialtest.trial import Floats, Trial


def judge_policy(
    protocol: Protocol, trial: Trial, probabilities: Floats
) -> PolicyPerformance | None:
    """`probabilities` [patient, arm] are the design's. None unless the protocol asks."""
    design, name = protocol.design, protocol.design.steered_by
    if not protocol.policy_performance or name is None:
        return None
    burn_in = design.opening.patients if isinstance(design, Adaptive) else 0
    # A burn-in in blocks leaves some patients no choice, and is not what is judged.
    first = burn_in if (probabilities[:burn_in] <= 0).any() else 0
    outcome = trial.outcomes[name]
    rows = first + np.flatnonzero(outcome.known[first:])
    values, chances, assigned = outcome.values[rows], probabilities[rows], trial.assigned[rows]
    record = PolicyPerformance(
        endpoint=name, from_patient=first + 1, patients=len(rows), total=values.sum()
    )
    if len(rows) < 2:
        return record.updated(note="Fewer than two of these patients have an outcome.")
    if (chances <= 0).any():
        # Naming the patient would give their arm by elimination.
        return record.updated(
            note="Some patient had no chance of getting one of the arms, so what that arm would "
            "have given cannot be estimated."
        )
    better = 1.0 if protocol.endpoints[name].better == "higher" else -1.0
    # From the first outcome on, so that no estimate depends on where the scale has its 0.
    rewards = better * (values - values[0])
    found = regret(rewards, assigned, probabilities=chances)
    table = estimated_rewards(rewards, assigned.astype(float), chances)
    gains = ((chances - 1 / len(protocol.arms)) * table).sum(axis=1)
    means = values[0] + better * table.mean(axis=0)
    errors = table.std(axis=0, ddof=1) / np.sqrt(len(rows))
    estimates = PolicyEstimates(
        gain_over_equal=gains.sum(),
        gain_standard_error=gains.std(ddof=1) * np.sqrt(len(rows)),
        means=dict(zip(protocol.arms, means.tolist(), strict=True)),
        standard_errors=dict(zip(protocol.arms, errors.tolist(), strict=True)),
        external_regret=found.external,
        internal_regret=found.internal,
        swap_regret=found.swap,
        tracking_regret=found.tracking,
        least_probability=round(float(chances.min()), 9),
    )
    return record.updated(estimates=estimates)

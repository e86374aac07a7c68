"""Bias and error of a pair's estimates under response adaptation: `python benchmarks/estimates.py`.

The design is that of protocols/multi-arm.yaml, in units of the outcome's standard deviation.
"""

import numpy as np
from simulated import Setting, adaptive
from validity import CALIBRATED, INTERVAL, ends, show

from trialtest.inference.baselines import baselines
from trialtest.inference.confidence import confidence
from trialtest.inference.estimates import compute_raw_effect

TRIALS, TRUTH = 400, 1.0
DESIGN = adaptive(
    "thompson",
    sd=1,
    prior={"mean": 0, "sd": 1},
    exponent=0.5,
    burn_in={"patients": 80, "design": {"algorithm": "permuted-blocks", "block_sizes": [8]}},
    update_every=40,
    min_probability=0.15,
)


def main():
    setting = Setting(DESIGN, (0.4, 1.4, 1.1, 0.7), 320, analysis=INTERVAL)
    analyses = (
        {"statistic": "studentized", "resamples": 1999, "baselines": ["aipw"]},
        {**CALIBRATED, "resamples": 499},
    )
    estimates, intervals = [], []
    for both in setting.comparisons(TRIALS, *analyses):
        found = [confidence(each, each.analysis.confidence_interval) for each in both]
        raw, aipw = compute_raw_effect(both[0]), baselines(both[0])["aipw"].estimate
        estimates.append([*(each.value for each in found), raw, aipw])
        intervals.append([each.interval for each in found])
    labels = ("replay", "calibrated", "raw difference", "AIPW")
    for label, errors in zip(labels, np.transpose(estimates) - TRUTH, strict=True):
        print(f"{label}: root mean squared error {np.sqrt(np.mean(errors**2)):.3f}")
        show("bias", errors)
        show("share above the truth", errors > 0)
    for label, column in zip(labels, zip(*intervals, strict=True), strict=False):
        lower, upper = ends(column)
        print(f"{label} interval: median length {np.median(upper - lower):.3f}")
        show("coverage", (lower <= TRUTH) & (upper >= TRUTH))


if __name__ == "__main__":
    main()

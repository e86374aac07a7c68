"""Two-arm protocols and tables, for tests that go through the public interface."""

import numpy as np
import pandas as pd

import trialtest

SIMPLE = {"algorithm": "simple"}
BLOCKS = {"algorithm": "permuted-blocks", "block_sizes": [4]}
CONTINUOUS = {"type": "continuous", "column": "y"}
BINARY = {"type": "binary", "column": "y"}
TIME = {"type": "time-to-event", "time": "y", "event": "event"}
INTERVAL = {"confidence_interval": {"level": 0.95}}
ASYMPTOTIC = {"method": "asymptotic"}


def build_protocol(design=SIMPLE, endpoint=CONTINUOUS, **analysis):
    defaults = {"statistic": "studentized", "alternative": "greater", "alpha": 0.025}
    return {
        "format": 1,
        "study": {"id": "SIMULATED"},
        "seed": 1,
        "arms": ["C", "T"],
        "data": {"subject": "id", "order": "id", "arm": "arm"},
        "endpoints": {"y": {**endpoint, "better": "higher"}},
        "design": design,
        "analyses": [{"id": "primary", "endpoint": "y", "resamples": 999, **defaults, **analysis}],
    }


def add_looks(protocol, *patient_counts):
    looks = [{"patients": count} for count in patient_counts]
    interim = {"monitors": "primary", "spending": "obrien-fleming", "looks": looks}
    return protocol | {"interim": interim | {"delay": {"y": {"patients": 0}}}}


def build_table(treated, y, **columns):
    arms = np.where(treated, "T", "C")
    return pd.DataFrame({"id": np.arange(len(arms)), "arm": arms, "y": y, **columns})


def draw_blocks(rng, patient_count):
    return rng.permuted(np.tile([0, 0, 1, 1], (patient_count // 4, 1)), axis=1).ravel()


def analyze(protocol, table, analysis_id="primary"):
    return trialtest.analyze(protocol, table, workers=1).analyses[analysis_id]

"""The figures of docs/simulation.md and docs/regret.md. Run it on an idle machine.

python benchmarks/simulation.py [speed] [memory] [power] [regret] [cluster] [--scale 0.1]
"""

import argparse
import hashlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from loopback import loopback_cluster
from ruamel.yaml import YAML
from timing import command, seconds, yardstick

import trialtest

EXAMPLES = Path(__file__).resolve().parents[1] / "protocols"
THOMPSON = {"algorithm": "thompson", "adapts_on": "y", "min_probability": 0.1}
TEN_UPDATES = {"algorithm": "thompson", "adapts_on": "y", "update_every": 50}


def protocol(design, means, trials, sd=None, patients=500, **simulation):
    arms = list("ABC"[: len(means)])
    scenario = {"id": "s", "means": dict(zip(arms, means, strict=True)), "sd": sd}
    analysis = {
        "id": "a",
        "endpoint": "y",
        "statistic": "studentized" if len(arms) == 2 else "max-t",
        "alternative": "greater",
        "alpha": 0.025,
        "resamples": 999,
    }
    kind = "continuous" if sd else "binary"
    return {
        "format": 1,
        "study": {"id": "SIMULATED"},
        "seed": 1,
        "arms": arms,
        "endpoints": {"y": {"type": kind, "column": "y", "better": "higher"}},
        "design": design,
        "analyses": [analysis],
        "simulation": {
            "patients": patients,
            "trials": trials,
            "scenarios": [scenario],
            "equal_randomization": False,
            **simulation,
        },
    }


def timed(design, means, trials, **options):
    trialtest.simulate(protocol(design, means, 3, **options))
    wall, cpu = time.perf_counter(), time.process_time()
    result = trialtest.simulate(protocol(design, means, trials, **options)).scenarios["s"]
    return result, f"{time.perf_counter() - wall:.1f} s (CPU {time.process_time() - cpu:.1f} s)"


def speed(scale):
    trials = round(10_000 * scale)
    resamples, start = trials * 999 / 6, time.process_time()
    allowed = yardstick(100_000, 3) * 500 * resamples
    cpu = (time.process_time() - start) / 300_000 * resamples
    print(f"SciPy, for a sixth of the patient-resamples: {allowed:.1f} s (CPU {cpu:.1f} s)")
    for rate in (0.3, 0.42, 0.6):
        result, took = timed(THOMPSON, (0.3, rate), trials)
        rejected = result.analyses["a"].rejection_rate
        print(f"{trials:,} tested trials, rates 0.3 and {rate}, {rejected:.1%} reject: {took}")
    took = timed(TEN_UPDATES, (0.3, 0.35, 0.4), 10 * trials, analyses=[])[1]
    print(f"{10 * trials:,} three-arm trials with 10 updates, generated: {took}")


def memory(scale):
    for design, means, trials, options in (
        (THOMPSON, (0.3, 0.3), 1000, {}),
        (TEN_UPDATES, (0.3, 0.35, 0.4), 10_000, {"analyses": []}),
    ):
        for count in (round(trials * scale), round(20 * trials * scale)):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "protocol.json")
                path.write_text(json.dumps(protocol(design, means, count, **options)))
                peak = command("simulate", str(path), "--no-pdf")[1]
            print(f"{count:,} trials of {len(means)} arms: peak {peak:.0f} MiB")


def power(scale):
    from statsmodels.stats.power import TTestIndPower
    from statsmodels.stats.proportion import power_proportions_2indep

    options = {"alpha": 0.025, "alternative": "larger"}
    for means, sd, formula in (
        ((0, 0.4), 1, TTestIndPower().power(0.4, 100, **options)),
        ((0.3, 0.5), None, power_proportions_2indep(0.2, 0.3, 100, **options).power),
    ):
        plan = protocol({"algorithm": "simple"}, means, round(10_000 * scale), sd, 200)
        found = trialtest.simulate(plan).scenarios["s"].analyses["a"]
        error = found.mc_error["rejection_rate"]
        print(
            f"means {means}: power {found.rejection_rate:.4f} ± {error:.4f}; formula {formula:.4f}"
        )


def regret(scale):
    random = np.random.default_rng(0)
    rewards = random.random((1_000_000, 10))
    for name, played in (
        ("actions", random.integers(0, 10, len(rewards))),
        ("probabilities", random.dirichlet(np.ones(10), len(rewards))),
    ):
        took = seconds(lambda played=played: trialtest.regret(rewards, played), 3)
        print(f"a million steps of 10 arms, as {name}: {took:.2f} s")
    plan = YAML(typ="safe").load(EXAMPLES / "exp3.yaml")
    os.chdir(EXAMPLES)
    for steps in (1000, 4000, 16_000, 64_000):
        # The γ of Auer and others' bound for this many steps.
        plan["design"]["gamma"] = math.sqrt(2 * math.log(2) / ((math.e - 1) * steps))
        plan["simulation"] |= {"patients": steps, "trials": max(round(100 * scale), 2)}
        result = trialtest.simulate(plan).scenarios["misleading"]
        shown = [
            f"{name} {each.external_regret:.0f} ± {each.mc_error['external_regret']:.0f}"
            for name, each in (("EXP3", result.policy), ("greedy", result.designs["greedy"].policy))
        ]
        print(f"external regret after {steps:,} steps: {', '.join(shown)}")


def cluster(scale):
    plan = protocol(THOMPSON, (0.3, 0.4), round(10_000 * scale), patients=100)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "protocol.json")).write_text(json.dumps(plan))

        def run(name, *options, midway=None):
            out = Path(folder, name)
            words = ["simulate", path, "--no-pdf", "--out", out, *options]
            with subprocess.Popen(
                [sys.executable, "-m", "trialtest", *words], stdout=subprocess.DEVNULL
            ) as process:
                if midway:
                    while process.poll() is None and not list(out.glob("simulation-progress-*")):
                        time.sleep(0.05)
                    assert process.poll() is None, "It ended too soon. Raise --scale."
                    midway(process)
            if process.returncode == 0:
                digest = hashlib.sha256((out / "simulation.json").read_bytes()).hexdigest()
                print(f"{digest[:16]}  {name}", flush=True)

        run("one thread", "--workers", "1")
        run("three threads", "--workers", "3")
        run("killed and resumed", midway=subprocess.Popen.kill)
        run("killed and resumed")
        with loopback_cluster(folder) as workers:
            remote, pid = ("--scheduler", workers.scheduler_address), workers.workers[0].pid
            run("two worker processes", *remote)
            run("one of them killed", *remote, midway=lambda _: os.kill(pid, signal.SIGKILL))


if __name__ == "__main__":
    sections = {each.__name__: each for each in (speed, memory, power, regret, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--scale", type=float, default=1, help="the share of the trials to run")
    arguments = parser.parse_args()
    for section in arguments.sections:
        sections[section](arguments.scale)

"""trialtest's speed beside SciPy's permutation test, as Markdown. Run it on an idle machine.

    python benchmarks/speed.py                      the headline figures, in under three minutes
    python benchmarks/speed.py all                  every section, in under two hours
    python benchmarks/speed.py designs --only thompson --patients 500 --no-command

"10×" is a tenth of SciPy's wall time per patient and resample. All trials are simulated.
"""

import argparse
import os
import platform
import statistics
import tempfile
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np
from timing import Job, command, yardstick

from trialtest import TrialtestError
from trialtest.selftest import catalogue
from trialtest.selftest.catalogue import MINIMIZATION, NORMAL, adaptive
from trialtest.statistics import STATISTICS

ECMO = str(Path(__file__).resolve().parents[1] / "protocols" / "ecmo.yaml")
WORK = 500 * 200_000
"""Patients × resamples of a timed test."""
FEWEST = 199
PAIR = {"statistic": "mean-difference", "compare": ["B", "A"]}
WEIGHTED = {**PAIR, "statistic": "propensity-weighted"}
CONFIDENCE = {**PAIR, "confidence_interval": {"level": 0.95}}
PREDICTION = {**PAIR, "prediction_interval": {"level": 0.95}}
GREEDY = Job(adaptive("epsilon-greedy", epsilon=0.1), arms=3)
BINARY = Job(adaptive("thompson", min_probability=0.05), "binary")
CONTINUOUS = Job(adaptive("thompson", min_probability=0.05, **NORMAL))


def design_job(name, arms=2, **sizes):
    entry = catalogue.designs(arms).get(name)
    return entry and Job(dict(entry.keys), entry.endpoint, arms, **sizes)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row("---", *["---:"] * (len(cells) - 1))


def target(value, bound, unit, at_most=True):
    met = value <= bound if at_most else value >= bound
    return f"{value:.3g}{unit}", f"{bound:g}{unit}" + ("" if met else " **missed**")


class Bench:
    def __init__(self, options):
        self.options = options
        self.scipy = 0.0
        self.refusals = {}

    def chosen(self, cases):
        return {name: case for name, case in cases.items() if self.options.only in name}.items()

    def scaled(self, resamples):
        return max(FEWEST, round(resamples * self.options.scale))

    def time(self, job, resamples):
        # A large batch has kernels of its own to compile.
        return job.warm(min(resamples, 2000)).analyze(resamples, self.options.repeats)

    def ratio(self, job, resamples, seconds):
        return self.scipy * job.patients * resamples / seconds

    def fitted(self, job, wanted):
        """As many of the wanted resamples as take about `--seconds`, and their time."""
        resamples, aim = FEWEST, self.options.seconds
        while True:
            seconds = job.analyze(resamples)
            if enough := resamples >= wanted or seconds > aim / 2:
                # The first time may have gone to compiling.
                seconds = job.analyze(resamples, self.options.repeats if seconds < 5 * aim else 1)
            if enough and (resamples >= wanted or seconds > aim / 2):
                return resamples, seconds
            resamples = min(wanted, round(resamples * min(max(aim / seconds, 2), 20)))

    def sizes(self, make, arms, sizes, wanted):
        """For each number of patients: the ratio to SciPy, and the command's cost."""
        pace = 0.0
        for size in sizes:
            if not (job := make(arms=arms, patients=size)):
                yield "", None
            elif pace * size * FEWEST > self.options.longest:
                yield "long", None
            else:
                try:
                    resamples, seconds = self.fitted(job, self.scaled(wanted(size)))
                except TrialtestError as error:
                    reason = " ".join(str(error).split())
                    yield f"({self.refusals.setdefault(reason, len(self.refusals) + 1)})", None
                    continue
                # A small trial's time may be all fitting, which does not grow with it.
                pace, cost = seconds / (size * resamples) if size >= 500 else 0.0, None
                if not self.options.no_command:
                    whole, peak = job.run(resamples)
                    cost = whole - seconds, peak
                ratio = self.ratio(job, resamples, seconds)
                yield np.format_float_positional(ratio, 2, fractional=False, trim="-"), cost

    def grid(
        self,
        title,
        cases,
        wanted=lambda patients: WORK // patients,
        arms=(2, 4, 10),
        patients=(50, 500, 50_000),
    ):
        """Each case is a function of the arms and patients, that gives a job or None."""
        arms, patients = self.options.arms or arms, self.options.patients or patients
        columns, costs = [f"{count} arms, {size:,}" for count in arms for size in patients], {}
        print("Each cell is the speed through `analyze`, as a multiple of SciPy's.")
        header(title, *columns)
        for name, make in self.chosen(cases):
            cells = [each for count in arms for each in self.sizes(make, count, patients, wanted)]
            ratios, costs[name] = zip(*cells, strict=True)
            row(name, *ratios)
        for reason, note in self.refusals.items():
            print(f"\n({note}) {reason}")
        self.refusals.clear()
        if not self.options.no_command:
            print("\nThe seconds that `run`, from CSV to PDF, adds to that; and its peak MiB.")
            header(title, *columns)
            for name, each in costs.items():
                row(name, *("{:.1f}; {:.0f}".format(*cost) if cost else "" for cost in each))


def headline(bench):
    """500 patients, through `trialtest.analyze`, warm. More than two arms are tested by `max-t`."""
    blocks = ["permuted-blocks", "permuted-blocks, random sizes"]
    ignoring = ["simple", *blocks, "biased-coin", "big-stick", "urn", "minimization"]
    tests = {name: (design_job(name), 200_000, 15) for name in ignoring}
    tests |= {
        "play-the-winner": (design_job("play-the-winner"), 200_000, 10),
        "thompson, binary": (design_job("thompson, binary"), 200_000, 10),
        "epsilon-greedy, 3 arms": (GREEDY, 200_000, 10),
        "epsilon-greedy, a pair of 3 arms": (GREEDY.but(analysis=PAIR), 10_000, 2),
    }
    header("test", "resamples", "seconds", "SciPy", "at least")
    for name, (job, wanted, bound) in bench.chosen(tests):
        seconds = bench.time(job, resamples := bench.scaled(wanted))
        ratio = bench.ratio(job, resamples, seconds)
        row(name, f"{resamples:,}", f"{seconds:.3f}", *target(ratio, bound, "×", at_most=False))

    jobs = {
        "shift, minimization": Job(MINIMIZATION, analysis=CONFIDENCE),
        "shift, thompson": CONTINUOUS.but(analysis=CONFIDENCE),
        "shift, epsilon-greedy, a pair of 3 arms": GREEDY.but(analysis=CONFIDENCE),
        "risk difference, minimization": Job(MINIMIZATION, "binary", analysis=CONFIDENCE),
        "risk difference, thompson": BINARY.but(analysis=CONFIDENCE),
        "prediction, thompson, each arm": CONTINUOUS.but(analysis=PREDICTION),
        "prediction, epsilon-greedy, each of 3 arms": GREEDY.but(analysis=PREDICTION),
    }
    header("interval", "resamples", "time", "at most")
    for name, job in bench.chosen(jobs):
        seconds = bench.time(job, resamples := bench.scaled(10_000))
        seconds, bound = (seconds / job.arms, 5) if job.analysis is PREDICTION else (seconds, 3)
        row(name, f"{resamples:,}", *target(seconds, bound, " s"))


def startup(bench):
    """Whole commands on the ECMO example."""
    command("run", ECMO)
    header("command", "time", "at most")
    commands = {
        "`--help`": (["--help"], 0.3),
        "`validate`": (["validate", ECMO], 1),
        "`run`, to PDF": (["run", ECMO], 6),
    }
    for name, (line, bound) in bench.chosen(commands):
        times = [command(*line)[0] for _ in range(bench.options.repeats)]
        row(name, *target(statistics.median(times), bound, " s"))
    for name, bound in bench.chosen({"the first `run`, which compiles": 30}):
        with tempfile.TemporaryDirectory() as empty:
            seconds, _ = command("run", ECMO, NUMBA_CACHE_DIR=empty, MPLCONFIGDIR=empty)
        row(name, *target(seconds, bound, " s"))


def memory(bench):
    """Ten million resamples of 500 patients, by `trialtest run` to PDF."""
    header("design", "seconds", "peak memory", "at most")
    jobs = {name: design_job(name) for name in ("permuted-blocks", "thompson, binary")}
    for name, job in bench.chosen(jobs):
        seconds, peak = job.warm().run(bench.scaled(10_000_000))
        row(name, f"{seconds:.1f}", *target(peak * 2**20 / 1e6, 500, " MB"))


def growth(bench):
    """The factor by which the time grows when the job grows tenfold. Linear is 10."""
    names = ("permuted-blocks", "minimization", "thompson, binary", "epsilon-greedy")
    jobs = {name: design_job(name) for name in names}
    jobs["epsilon-greedy, a pair of 3 arms"] = GREEDY.but(analysis=PAIR)
    header("design", "from", "to", "seconds", "factor", "at most")
    for name, job in bench.chosen(jobs):
        steps = [((500, 100_000), (500, 1_000_000))]
        steps += [((size, 20_000), (10 * size, 20_000)) for size in (500, 5000)]
        for step in steps:
            step = [(size, bench.scaled(resamples)) for size, resamples in step]
            small, large = (bench.time(job.but(patients=size), count) for size, count in step)
            sizes = (f"{size:,} × {count:,}" for size, count in step)
            row(name, *sizes, f"{small:.2f}, {large:.2f}", *target(large / small, 12, ""))


def steeper(bench):
    """Paths whose job grows faster than patients × resamples. Seconds, at 10,000 resamples."""
    simple = design_job("simple")
    refit = {"form": "refit", "estimator": "Ridge"}
    refit = {"statistic": "model", "model": refit, "covariates": ["x1"], "alternative": "two-sided"}
    sizes = (50, 500, 5000)
    paths = {
        "`resamples: exact`": (simple, "exact", (14, 18, 22)),
        "`condition_on: arm-sizes`": (
            simple.but(analysis={"condition_on": "arm-sizes"}),
            10_000,
            sizes,
        ),
        "a pair of 3 arms with `shuffle`": (
            GREEDY.but(analysis={**PAIR, "shuffle": True}),
            10_000,
            sizes,
        ),
        "the test for drift": (CONTINUOUS.but(analysis={"statistic": "trend"}), 10_000, sizes),
        "`gittins`, the whole `run`": (design_job("gittins"), 10_000, (50, 500, 2000)),
        f"`model` refitted, {FEWEST} resamples": (simple.but(analysis=refit), FEWEST, sizes),
    }
    header("path", "patients", "seconds")
    for name, (job, wanted, patients) in bench.chosen(paths):
        resamples = wanted if wanted == "exact" else bench.scaled(wanted)
        for size in patients:
            try:
                sized = job.but(patients=size).warm()
                # A process keeps the indices that it has computed.
                fresh = "gittins" in name
                row(
                    name,
                    f"{size:,}",
                    f"{sized.run(resamples)[0] if fresh else sized.analyze(resamples):.3g}",
                )
            except TrialtestError as error:
                row(name, f"{size:,}", f"refused: {' '.join(str(error).split())}")


def updates(bench):
    """Every design, with 10 updates if it adapts. Without a covariate model, 2× is the least."""

    def make(name, arms, patients):
        job = design_job(name, arms, patients=patients)
        if job and "adapts_on" in job.design and name != "explore-then-commit":
            job = job.but(design={**job.design, "update_every": patients // 10})
        return job

    cases = {name: partial(make, name) for name in catalogue.designs(2)}
    bench.grid("design", cases, arms=(2, 3, 4), patients=(500,))


def conduct(bench):
    """What each feature of conduct multiplies a test's time by. 500 patients, four arms."""
    thompson = design_job("thompson, binary", 4)
    bases = {
        "thompson, 10 updates": thompson.but(design={**thompson.design, "update_every": 50}),
        "epsilon-greedy": design_job("epsilon-greedy", 4),
        "minimization": design_job("minimization", 4),
    }
    drop = {"after_patients": [200, 350], "endpoint": "y", "measure": "welch-t", "below": 0}
    blocks = {"algorithm": "permuted-blocks", "block_sizes": [8]}
    features = {
        "delay in days": {"delay": {"days": 2}},
        "burn-in in blocks": {"burn_in": {"patients": 100, "design": blocks}},
        "floor": {"min_probability": 0.1},
        "control share": {"control_share": 0.4},
        "forced assignments": {"forced": "rare"},
        "an amendment": {"amendments": [{"from_patient": 251, "set": {"control_share": 0.3}}]},
        "dropping arms": {"drop_arms": drop},
        "an arm opened later": {"open": {"D": {"from_patient": 201}}},
        "an arm unavailable to 10%": {"unavailable": {"D": "rare"}},
        "the same, `best_among: all`": {"unavailable": {"D": "rare"}, "best_among": "all"},
    }
    looks = [{"patients": n, "efficacy": 9, "futility": -9} for n in (200, 350)]
    interim = {
        "monitors": "a0",
        "looks": [*looks, {"patients": 500}],
        "futility": {"binding": True},
        "delay": {"y": {"patients": 0}},
    }
    resamples = bench.scaled(40_000)

    def factor(name, **changes):
        try:
            return f"{bench.time(bases[name].but(**changes), resamples) / plain[name]:.1f}"
        except TrialtestError:
            return ""

    plain = {name: bench.time(job, resamples) for name, job in bases.items()}
    header("feature", *bases)
    row("none: µs a replay", *(f"{plain[name] / resamples * 1e6:.1f}" for name in bases))
    for feature, keys in bench.chosen(features):
        row(feature, *(factor(name, design={**job.design, **keys}) for name, job in bases.items()))
    row("two interim looks", *(factor(name, sections={"interim": interim}) for name in bases))


def designs(bench):
    """Every design, updated after each patient. More than two arms are tested by `max-t`."""
    bench.grid("design", {name: partial(design_job, name) for name in catalogue.designs(2)})


def tests(bench):
    """Every statistic, under minimization. Among more arms, a pair's test is weighted."""

    def make(name, arms, patients):
        keys, endpoint = catalogue.STATISTICS[name]
        pair = PAIR if name in STATISTICS and STATISTICS[name].question == "pair" else {}
        return Job(MINIMIZATION, endpoint, arms, patients, {**pair, "statistic": name, **keys})

    bench.grid("statistic", {name: partial(make, name) for name in catalogue.STATISTICS})


def intervals(bench):
    """Every kind of interval, with its test. SciPy's time is that of one test."""

    def minimized(statistic):
        keys, endpoint = catalogue.STATISTICS[statistic]
        return Job(MINIMIZATION, endpoint, analysis={**CONFIDENCE, "statistic": statistic, **keys})

    jobs = {
        "shift, minimization": minimized("mean-difference"),
        "shift, ancova": minimized("ancova"),
        "shift, mmrm-score": minimized("mmrm-score"),
        "shift, thompson": CONTINUOUS.but(analysis=CONFIDENCE),
        "shift, calibrated": CONTINUOUS.but(
            analysis={**CONFIDENCE, **WEIGHTED, "method": "calibrated"}
        ),
        "risk difference, minimization": Job(MINIMIZATION, "binary", analysis=CONFIDENCE),
        "risk difference, thompson": BINARY.but(analysis=CONFIDENCE),
        "risk ratio, thompson": BINARY.but(analysis={**CONFIDENCE, "effect": "risk-ratio"}),
        "odds ratio, thompson": BINARY.but(analysis={**CONFIDENCE, "effect": "odds-ratio"}),
        "hazard ratio, by Cox's model": minimized("log-rank"),
        "asymptotic, thompson": BINARY.but(
            analysis={**CONFIDENCE, **WEIGHTED, "method": "asymptotic"}
        ),
        "prediction, all arms, thompson": CONTINUOUS.but(analysis=PREDICTION),
    }
    cases = {name: job.but for name, job in jobs.items()}
    bench.grid("interval", cases, wanted=lambda patients: 10_000)


SECTIONS = {
    section.__name__: section
    for section in (
        headline,
        startup,
        memory,
        growth,
        steeper,
        updates,
        conduct,
        designs,
        tests,
        intervals,
    )
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"all, or any of: {', '.join(SECTIONS)}")
    add("--only", default="", metavar="TEXT", help="only the rows whose name holds this")
    add("--arms", type=int, nargs="+", help="in place of a grid's numbers of arms")
    add("--patients", type=int, nargs="+", help="in place of a grid's numbers of patients")
    add("--no-command", action="store_true", help="time a grid through Python alone")
    add("--repeats", type=int, default=3, help="timings of which the median is taken (3)")
    add(
        "--seconds",
        type=float,
        default=1,
        help="a grid draws fewer resamples to stay near this (1)",
    )
    add(
        "--longest",
        type=float,
        default=30,
        help="a grid skips a cell that it expects to take more seconds (30)",
    )
    add("--scale", type=float, default=1, help="a share of the resamples, for a quick look (1)")
    options = parser.parse_args()
    names = list(SECTIONS) if "all" in options.sections else options.sections or ["headline"]
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}; choose from all, {', '.join(SECTIONS)}")

    versions = (f"{name} {metadata.version(name)}" for name in ("numpy", "numba", "scipy"))
    print(f"Python {platform.python_version()}, {', '.join(versions)}; {os.cpu_count()} cores.")
    if options.scale != 1:
        print(f"With {options.scale:g} of the resamples: the targets do not apply.")
    bench = Bench(options)
    for name in names:
        print(f"\n## {name.capitalize()}\n\n{SECTIONS[name].__doc__}")
        if SECTIONS[name] not in (startup, memory, growth, steeper, conduct):
            # Timed anew, since a shared machine's speed wanders.
            bench.scipy = yardstick(bench.scaled(200_000), options.repeats)
            print(f"SciPy takes {bench.scipy * 1e9:.1f} ns per patient and resample.")
        SECTIONS[name](bench)


if __name__ == "__main__":
    main()

"""Error rates and coverage over the validation grid, on simulated trials.

    python -m benchmarks.grid [--trials N] [--match REGEX] [--workers N]

Each cell measures the test's two tails at 0.025 where its null is true, and the coverage of the 95%
interval. An interval holds the effects that a test accepts, so its coverage is measured by that
test at the true effect. The whole analysis runs on a tenth of the trials, which must be
coherent and cover whenever that test accepts, and on every trial of a rank interval.

For a test without an effect, coverage is the share of trials that do not reject at 0.05.

An exact result fails beyond Monte Carlo error, and an approximate one above 1.4 α or below 0.93.
A cell that fails gets five times the trials, and is judged on all of them. The exit status is 1
if any cell then fails, warns or gives an incoherent result.
"""

import argparse
import math
import re
import sys
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

from scipy import stats

from tests.validation.cases import CASES, OMNIBUS_CASES, PREDICTION_CASES, TIPPING_CASES
from tests.validation.coherence import covers, inverts_own_test, list_incoherences
from trialtest.engine.executor import Runner
from trialtest.inference.after_looks import prediction_of, rejects
from trialtest.inference.analysis import analyze_one, run_test
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import course_of
from trialtest.inference.effect_search import select_inverted_method
from trialtest.inference.looks import until_stopped
from trialtest.inference.methods import method_of
from trialtest.inference.reference import at_most
from trialtest.inference.tipping import tipping_table

TAIL, MISS = 0.025, 0.05
# One-sided. With hundreds of exact readings, a larger value would fail some by chance.
SIGNIFICANCE = 0.001


def build_comparison(case, seed, trial):
    protocol = case.protocol.model_copy(update={"seed": seed})
    return Comparison(until_stopped(course_of(protocol, trial)), protocol.analyses[0], Runner())


def run_inverted_test(case, comparison):
    """The test that the interval inverts, at the true effect."""
    name = "asymptotic" if comparison.needs_model else select_inverted_method(comparison)
    # As for a repeated interval, the looks are not replayed and α is split.
    unranked = replace(comparison, supposed=True) if comparison.course.look else comparison
    return method_of(unranked, name, MISS, unranked.sampler(), inverted=True).test(case.truth)


def count_trial(case, seed, counts, problems, full_trial_count):
    comparison = build_comparison(case, seed, case.draw_trial(seed))
    protocol = comparison.course.protocol
    # A shift interval is exact only if the arms differ by a shift, and so is a margin's test.
    is_shift = "unequal variance" not in case.outcome
    verdict = None
    if comparison.null_value == case.truth:
        method, verdict = run_test(comparison)
        counts["tests truth"], counts["exact test"] = True, method.exact and is_shift
        if rejects(comparison, verdict.tails.p_value("equal-tails")):
            counts["upper" if verdict.tails.upper < verdict.tails.lower else "lower"] += 1
    if verdict is None or not inverts_own_test(protocol):
        verdict = run_inverted_test(case, comparison)
    is_covered = not at_most(verdict.tails.p_value("equal-tails"), MISS)
    is_rank_interval = comparison.statistic.uses_ranks and not comparison.needs_model
    if seed < full_trial_count or is_rank_interval:
        result = analyze_one(comparison)
        problems.update(list_incoherences(result, inverts_own_test(protocol)))
        interval, estimate = result.confidence_interval, result.estimate
        is_inside = interval is not None and covers(interval, case.truth)
        if is_rank_interval:
            is_covered = is_inside
        elif is_covered and not is_inside:
            counts["accepted outside"] += 1
            is_covered = False
        counts["exact interval"] |= bool(interval and interval.exact and is_shift)
        counts["analysed"] += 1
        if estimate is not None:
            counts["estimated"] += 1
            counts["above"] += (1 + (estimate > case.truth) - (estimate < case.truth)) / 2
    counts["miss"] += not is_covered


def count_omnibus_test(case, seed, counts, *_):
    comparison = build_comparison(case, seed, case.draw_trial(seed))
    counts["exact interval"] = True
    counts["miss"] += rejects(comparison, run_test(comparison)[1].tails.p_value(comparison.tail))


def count_prediction(case, seed, counts, *_):
    """The last patient with an outcome stands for the next one."""
    trial = case.draw_trial(seed)
    last = int(trial.outcomes["y"].known.nonzero()[0][-1])
    comparison = build_comparison(case, seed, trial.first(last))
    request = comparison.analysis.prediction_interval
    interval = prediction_of(comparison, request, int(trial.assigned[last]))
    counts["exact interval"] = interval.exact
    counts["miss"] += not covers(interval, trial.outcomes["y"].values[last])


def count_tipping_cell(case, seed, counts, *_):
    comparison = build_comparison(case, seed, case.draw_trial(seed))
    (cell,) = tipping_table(comparison, comparison.analysis.tipping_point).cells
    counts["tests truth"] = True
    counts["upper" if cell.estimate > 0 else "lower"] += cell.reject
    counts["miss"] += cell.reject


CELLS = [
    *((case, count_trial) for case in CASES),
    *((case, count_omnibus_test) for case in OMNIBUS_CASES),
    *((case, count_prediction) for case in PREDICTION_CASES),
    *((case, count_tipping_cell) for case in TIPPING_CASES),
]


def list_failures(counts):
    trial_count, failures = counts["trials"], []
    for name, nominal, limit, is_exact in (
        ("upper", TAIL, 1.4 * TAIL, counts["exact test"]),
        ("lower", TAIL, 1.4 * TAIL, counts["exact test"]),
        ("miss", MISS, 0.07, counts["exact interval"]),
    ):
        if is_exact:
            has_failed = stats.binom.sf(counts[name] - 1, trial_count, nominal) < SIGNIFICANCE
        else:
            has_failed = counts[name] > limit * trial_count
        failures += [name] if has_failed else []
    return failures


def measure_cell(trial_count, index):
    (case, count), counts, problems = CELLS[index], Counter(), Counter()
    start = time.process_time()
    with warnings.catch_warnings(record=True, action="always") as caught:
        for seed in range(5 * trial_count):
            if seed == trial_count and not list_failures(counts):
                break
            counts["trials"] += 1
            count(case, seed, counts, problems, trial_count // 10)
    problems.update(f"{each.category.__name__}: {each.message}" for each in caught)
    # A sampled p-value is not monotone, so an isolated accepted value is rare but possible.
    if counts["accepted outside"] > 0.01 * counts["analysed"]:
        problems["the interval leaves out an accepted true effect"] = counts["accepted outside"]
    failures = [*list_failures(counts), *(f"{text} ({n})" for text, n in problems.items())]
    total = counts["trials"]
    tails = f"{counts['upper'] / total:.4f} {counts['lower'] / total:.4f}"
    estimated = counts["estimated"]
    line = (
        f"{total:6} {tails if counts['tests truth'] else '     -      -'} "
        f"{'EA'[not counts['exact test']]} {1 - counts['miss'] / total:.4f} "
        f"{'EA'[not counts['exact interval']]} "
        f"{counts['above'] / (estimated or math.nan):.2f} "
        f"{1 - estimated / (counts['analysed'] or math.nan):.2f} "
        f"{time.process_time() - start:4.0f}s  {case}"
    )
    return line + (f"  FAILS: {'; '.join(failures)}" if failures else ""), bool(failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--match", default="")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    indices = [
        index for index, (case, _) in enumerate(CELLS) if re.search(options.match, str(case))
    ]
    print("trials, upper and lower tail, coverage (Exact or Approximate), share of estimates above")
    print("the truth, share without an estimate, CPU time, cell")
    failure_count = 0
    with ProcessPoolExecutor(options.workers) as pool:
        for line, has_failed in pool.map(partial(measure_cell, options.trials), indices):
            print(line, flush=True)
            failure_count += has_failed
    print(f"{len(indices)} cells, {failure_count} failing")
    return int(bool(failure_count))


if __name__ == "__main__":
    sys.exit(main())

"""A run at a glance."""

from trialtest.audit.run import Run
from trialtest.report import numbers
from trialtest.report.sentences import Finding, effect_bounds, findings, format_level
from trialtest.report.standing import standing
from trialtest.results import Baseline, Interval
from trialtest.summary.layout import Section, Summary


def summarize_run(run: Run) -> Summary:
    results = run.results
    arms = ", ".join(f"{arm} {count:,}" for arm, count in results.patients.items())
    rows = [
        (
            "Steps" if run.loaded.protocol.design.has_steps else "Patients",
            f"{sum(results.patients.values()):,} ({arms})",
        ),
        ("Design", results.design.title),
        ("Protocol", run.lock.status if run.lock else "not locked"),
    ]
    if results.interim:
        rows.insert(2, ("Look", standing(results.interim)))
    if results.dummy_arms:
        rows.insert(0, ("DUMMY ARMS", "A blinded dry run. These are not the trial's results."))
    study = Section(": ".join(filter(None, (results.study_id, results.study_title))), rows)
    return Summary([study, *map(_analysis, findings(results, run.loaded.protocol))])


def _analysis(finding: Finding) -> Section:
    result = finding.result
    kind = "exact" if result.exact else "approximate"
    if result.enumerated:
        kind += f"; all {numbers.count(result.resamples)} sequences"
    elif result.resamples:
        kind += f"; {result.resamples:,} replays, Monte Carlo error {result.mc_error:.2g}"
    sided = (
        result.alternative
        if result.alternative == "two-sided"
        else f"one-sided, {result.alternative}"
    )
    decision = "null rejected" if result.reject else "null not rejected"
    decision += f" at α = {numbers.verbatim(result.alpha)} ({sided})"
    if result.look and not result.look.decides:
        decision = "null not rejected: the boundary for efficacy was not met at this look"
    rows = [
        ("Question", finding.question),
        ("Null", result.null_hypothesis),
        ("Analysed", _count_patients(finding)),
        ("Statistic", f"{numbers.number(result.statistic)} ({result.statistic_name})"),
        ("p-value", f"{numbers.p_value(result.p_value, result.alpha)} ({kind})"),
    ]
    if result.adjusted_p_value is not None:
        adjusted = numbers.p_value(result.adjusted_p_value, result.alpha)
        rows.append(("Adjusted", f"{adjusted} (family {result.family})"))
    rows.append(("Decision", decision))
    if result.estimate is not None:
        rows.append(
            ("Estimate", f"{finding.estimate} for the {finding.effect}, {finding.contrast}")
        )
    if result.confidence_interval:
        kind = f"{finding.interval_level}, {finding.interval_kind}"
        rows.append(("Interval", f"{finding.interval} ({kind})"))
    if result.note:
        rows.append(("Note", result.note))
    rows += [("Caution", caution) for caution in finding.cautions]
    for arm, interval in result.prediction_intervals.items():
        rows.append(("Next patient", f"on {arm}: {_interval(interval)}"))
    rows.append(("Assumes", " ".join(result.assumptions)))
    rows += [("Baseline", _baseline(each, result.alpha)) for each in result.baselines.values()]
    arms = " vs ".join(result.compare) if len(result.compare) == 2 else ", ".join(result.compare)
    return Section(f"{finding.id}: {result.endpoint}, {arms}", rows)


def _count_patients(finding: Finding) -> str:
    patients = finding.result.patients
    by_arm = ", ".join(f"{arm} {counts.analysed:,}" for arm, counts in patients.items())
    total = sum(counts.analysed for counts in patients.values())
    return f"{total:,} ({by_arm}). {finding.missing or 'Missing: 0.'}"


def _interval(interval: Interval, effect: str | None = None) -> str:
    kind = "exact" if interval.exact else "naive" if interval.naive else "approximate"
    bounds = effect_bounds(interval, effect, None, None)
    return f"{bounds} ({format_level(interval)}, {kind})"


def _baseline(baseline: Baseline, alpha: float) -> str:
    figures = []
    if baseline.p_value is not None:
        figures.append(f"p-value {numbers.p_value(baseline.p_value, alpha)}")
    if baseline.confidence_interval:
        scale = (baseline.effect or "difference").replace("-", " ")
        figures.append(f"{scale} {_interval(baseline.confidence_interval, baseline.effect)}")
    caveat = "" if baseline.valid_under_adaptation else ", which ignores the design"
    return f"{baseline.title}{caveat}: {', '.join(figures) or baseline.note or 'not computed'}"

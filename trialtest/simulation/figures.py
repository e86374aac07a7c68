"""From a job's tally to its record."""

import math
from typing import Any

from trialtest.engine.executor import Runner
from trialtest.inference import wording
from trialtest.inference.comparison import Comparison
from trialtest.inference.methods import method_of
from trialtest.protocol.baselines import BASELINES, baselines_of
from trialtest.simulation.enrolment import enrol
from trialtest.simulation.job import Job
from trialtest.simulation.tally import Tally
from trialtest.simulation.welfare import curve_patients
from trialtest.simulation_results import (
    AnalysisFigures,
    ArmFigures,
    Curve,
    DesignFigures,
    FamilyFigures,
    IntervalFigures,
    LookFigures,
    PolicyFigures,
    TestFigures,
)

_BASELINE_LEVEL = 0.95


def design_figures(job: Job, tally: Tally) -> DesignFigures:
    protocol, analyses = job.protocol, {}
    if protocol.analyses:
        course = enrol(job, 0, 1)[0].course(0)
        for analysis in protocol.analyses:
            analyses[analysis.id] = _analysis(job, tally, Comparison(course, analysis, Runner()))
    looks = len(protocol.interim.looks) if protocol.interim else 0
    curve = Curve(patients=curve_patients(job.patients).tolist(), **tally.figures("curve"))
    return DesignFigures(
        **tally.figures(),
        analyses=analyses,
        all_analyses=FamilyFigures(**tally.figures("all")) if len(analyses) > 1 else None,
        families={
            f.id: FamilyFigures(**tally.figures("family", f.id)) for f in protocol.multiplicity
        },
        looks=[LookFigures(**tally.figures("look", str(look))) for look in range(1, looks)],
        allocation={arm: _arm(job, tally, index) for index, arm in enumerate(protocol.arms)},
        policy=PolicyFigures(**tally.figures("policy"), curve=curve),
    )


def _arm(job: Job, tally: Tally, arm: int) -> ArmFigures:
    figures = tally.figures("allocation")
    errors = {name: values[arm] for name, values in figures.pop("mc_error").items()}
    spread = errors["share"] and errors["share"] * math.sqrt(job.point.trials)
    own = {name: values[arm] for name, values in figures.items()}
    return ArmFigures(**own, share_sd=spread, mc_error=errors)


def _analysis(job: Job, tally: Tally, comparison: Comparison) -> AnalysisFigures:
    """The words are those of the first simulated trial."""
    analysis = comparison.analysis
    place, request = ("analysis", analysis.id), analysis.confidence_interval
    method = method_of(comparison, analysis.method, analysis.alpha, comparison.sampler())
    prediction = analysis.prediction_interval if job.simulation.intervals else None
    figures = tally.figures(*place)
    figures["mc_error"].pop("null_true", None)
    return AnalysisFigures(
        **figures,
        title=f"{analysis.statistic}, {analysis.method}{', shuffled' * analysis.shuffle}",
        level=request.level if request and job.simulation.intervals else None,
        effect=comparison.effect if analysis.question == "pair" else None,
        alpha=analysis.alpha,
        null_hypothesis=wording.null_hypothesis(comparison),
        assumptions=[*wording.assumptions(comparison), *method.assumptions],
        exact=method.exact,
        family=next((f.id for f in job.protocol.multiplicity if analysis.id in f.analyses), None),
        without_futility=TestFigures(
            **tally.figures(*place, "without_futility"), title="Non-binding futility ignored"
        )
        if job.protocol.interim and job.protocol.interim.has_non_binding_futility
        else None,
        prediction_intervals={
            arm: IntervalFigures(**tally.figures(*place, "prediction", arm), level=prediction.level)
            for arm in job.protocol.arms
            if prediction
        },
        baselines={
            name: _baseline(tally, (*place, "baseline", name), request.level if request else None)
            for name in baselines_of(analysis, comparison.endpoint)
        },
    )


def _baseline(tally: Tally, place: tuple[str, ...], level: float | None) -> TestFigures:
    figures: dict[str, Any] = tally.figures(*place)
    scales = tally.figures(*place, "scale").pop("mc_error")
    # A baseline that never gives an interval has no coverage, rather than a coverage of 0.
    silent = figures.get("no_interval") == 1
    unknown = "true_effect" not in figures
    for name in ("coverage",) * (silent or unknown) + ("no_interval",) * silent:
        figures.pop(name, None)
        figures["mc_error"].pop(name, None)
    return TestFigures(
        **figures,
        title=BASELINES[place[-1]].title,
        effect=next(iter(scales), None),
        level=None if silent else level or _BASELINE_LEVEL,
    )

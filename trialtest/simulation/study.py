"""All of a protocol's scenarios, under each of its designs."""

import json
import warnings
from dataclasses import dataclass, replace

from trialtest.engine.executor import Runner
from trialtest.errors import Problem
from trialtest.inference.summaries import describe_design
from trialtest.protocol.loader import Loaded
from trialtest.protocol.simulation import SampleSize, Simulation
from trialtest.protocol.simulation_grid import Point, main_endpoint, points
from trialtest.results import LookResult
from trialtest.simulation.enrolment import enrol
from trialtest.simulation.examples import examples
from trialtest.simulation.figures import design_figures
from trialtest.simulation.job import Job
from trialtest.simulation.ledger import Ledger
from trialtest.simulation.obstacles import obstacles
from trialtest.simulation.sample_size import search
from trialtest.simulation.tables import read_tables
from trialtest.simulation.variants import notes, variants
from trialtest.simulation_results import (
    InterimPlan,
    PowerAt,
    SampleSizeResult,
    SampleSizes,
    ScenarioResult,
    SimulationResults,
)


@dataclass(frozen=True)
class Prepared:
    loaded: Loaded
    simulation: Simulation
    jobs: dict[str, dict[str, Job]]
    """By scenario, then by design, with the protocol's own design first."""


def prepare(loaded: Loaded) -> Prepared:
    """Refuses all that can be refused before the first trial."""
    protocol, simulation = loaded.protocol, loaded.protocol.simulation
    if simulation is None:
        missing = "Missing. To simulate, add `patients`, `trials` and `scenarios` under this key."
        raise loaded.refuse([Problem(("simulation",), missing)])
    designs = variants(protocol, simulation)
    if problems := list(obstacles(protocol, simulation, designs)):
        raise loaded.refuse(problems)
    main, tables = main_endpoint(protocol), read_tables(loaded, simulation)
    shared = simulation.model_copy(update={"scenarios": (), "designs": ()})

    def jobs(point: Point) -> dict[str, Job]:
        table = tables.get(point.scenario.table or "")
        return {name: Job(name, each, shared, main, point, table) for name, each in designs.items()}

    return Prepared(loaded, simulation, {p.id: jobs(p) for p in points(simulation, protocol.arms)})


def simulate_study(study: Prepared, runner: Runner, ledger: Ledger) -> SimulationResults:
    # The baselines silence warnings for a moment, which is not safe on several threads at once.
    with warnings.catch_warnings(action="ignore"):
        protocol, simulation = study.loaded.protocol, study.simulation
        first = next(iter(study.jobs.values()))
        own = next(iter(first.values()))
        designs = {
            name: describe_design(enrol(job, 0, 1)[0].course(0)) for name, job in first.items()
        }
        request = simulation.sample_size
        return SimulationResults(
            study_id=protocol.study.id,
            study_title=protocol.study.title,
            seed=protocol.seed,
            arms=list(protocol.arms),
            endpoint=own.main,
            design=own.design_id,
            designs=designs,
            interim=_interim(own) if protocol.interim else None,
            notes=list(notes(protocol, simulation)),
            scenarios=_scenarios(study, runner, ledger),
            sample_size=_sample_sizes(study, request, runner, ledger) if request else None,
            examples=list(examples([jobs[own.design_id] for jobs in study.jobs.values()])),
        )


def _interim(job: Job) -> InterimPlan:
    reached = enrol(job, 0, 1)[0].course(0).look
    assert reached is not None
    planned = {"cut_off", "information", "efficacy", "futility", "alpha_share"}
    looks = [LookResult(**look.model_dump(include=planned)) for look in reached.record.looks]
    return InterimPlan(description=reached.record.description, looks=looks)


def _scenarios(study: Prepared, runner: Runner, ledger: Ledger) -> dict[str, ScenarioResult]:
    everything = sum(job.point.trials for jobs in study.jobs.values() for job in jobs.values())
    results, done = {}, 0
    for name, jobs in study.jobs.items():
        figures = {}
        for design, job in jobs.items():

            def show(share: float, job: Job = job, before: int = done) -> None:
                if runner.progress:
                    label = f"{job.point.id}: {job.design_id}"
                    runner.progress(label, (before + share * job.point.trials) / everything)

            tally = ledger.complete(json.dumps([name, design]), job, runner, show)
            figures[design] = design_figures(job, tally)
            done += job.point.trials
        point, own = job.point, figures.pop(next(iter(jobs)))
        model = point.scenario.model_dump(
            mode="json", exclude_defaults=True, exclude={"id", "title", "patients", "trials"}
        )
        results[name] = ScenarioResult(
            **dict(own),
            title=point.scenario.title,
            grid_of=point.scenario.id if point.values else None,
            grid=dict(point.values),
            model=model,
            stream=job.stream,
            trials=point.trials,
            max_patients=point.patients,
            designs=figures,
        )
    return results


def _sample_sizes(
    study: Prepared, request: SampleSize, runner: Runner, ledger: Ledger
) -> SampleSizes:
    jobs = study.jobs[request.scenario]
    wanted = request.analysis or next(iter(jobs.values())).protocol.analyses[0].id

    def of(job: Job) -> SampleSizeResult:
        protocol = job.protocol
        families = tuple(f for f in protocol.multiplicity if wanted in f.analyses)
        deciding = families[0].analyses if families else (wanted,)
        deciding += (protocol.interim.monitors,) if protocol.interim else ()
        analyses = tuple(
            each.model_copy(update={"baselines": ()})
            for each in protocol.analyses
            if each.id in deciding
        )
        lean = replace(
            job,
            protocol=protocol.model_copy(update={"analyses": analyses, "multiplicity": families}),
            simulation=job.simulation.model_copy(update={"intervals": False}),
            searches_size=True,
        )

        def power_at(patients: int) -> PowerAt:
            def show(share: float) -> None:
                if runner.progress:
                    runner.progress(f"Sample size, {job.design_id}: {patients:,} patients", share)

            sized = replace(lean, point=replace(job.point, patients=patients))
            tally = ledger.complete(json.dumps([job.design_id, patients]), sized, runner, show)
            name = ("analysis", wanted, "rejection_rate")
            return PowerAt(patients=patients, power=tally.mean(name), mc_error=tally.error(name))

        analysis = next(each for each in analyses if each.id == wanted)
        return search(
            request, analysis.alpha / (1 + (analysis.alternative == "two-sided")), power_at
        )

    return SampleSizes(
        scenario=request.scenario,
        analysis=wanted,
        power=request.power,
        designs={name: of(job) for name, job in jobs.items()},
    )

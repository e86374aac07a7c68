"""The unit of work: one batch of one job's trials, reduced to its tally."""

import numpy as np

from trialtest.designs.timing import day_number
from trialtest.errors import TrialtestError
from trialtest.simulation.enrolment import enrol
from trialtest.simulation.job import Job
from trialtest.simulation.tally import Tally
from trialtest.simulation.verdicts import Verdicts
from trialtest.simulation.welfare import record_welfare


def simulate_batch(job: Job, first: int) -> Tally:
    tally, verdicts = Tally(), Verdicts(opening=first == 0)
    count, analyses = min(job.batch_size, job.point.trials - first), job.protocol.analyses
    place = f"Scenario {job.point.id!r} under {job.design_id}"
    # Degenerate trials have infinite odds and no means, which the tally leaves out.
    with np.errstate(divide="ignore", invalid="ignore"):
        try:
            batches = enrol(job, first, count, keeps_history=bool(analyses))
        except TrialtestError as error:
            raise type(error)(f"{place}: {error}") from None
        for trials in batches:
            draws = trials.cohort.draws
            sizes = np.full(draws.count, job.patients, np.int32)
            for index in range(draws.count if analyses else 0):
                try:
                    verdicts.judge(trials, index, course := trials.course(index))
                    sizes[index] = course.trial.patients
                except TrialtestError as error:
                    number = draws.first + index + 1
                    raise type(error)(f"{place}, simulated trial {number}: {error}") from None
            record_welfare(tally, trials, sizes)
            if (days := trials.cohort.enrolled_on) is not None and job.simulation.accrual:
                opens = day_number(job.simulation.accrual.starts)
                tally.record(("duration",), days[np.arange(draws.count), sizes - 1] - opens)
    verdicts.record(tally)
    return tally

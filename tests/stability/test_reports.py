"""Today's report keeps every number and decision of a report that an earlier release wrote."""

from pathlib import Path

import pytest

from trialtest.audit.inspection import inspect
from trialtest.audit.report_check import check_reports

RUN_DIRECTORIES = sorted((Path(__file__).parent / "reports").glob("*/*/"))


@pytest.mark.parametrize("directory", RUN_DIRECTORIES, ids=lambda path: path.name)
def test_stored_report_has_the_facts_of_a_new_rendering(directory):
    run = inspect(directory, {}, None)
    check_reports(run)
    # The PDF is left out of the fixture for its size.
    assert list(map(str, run.findings.differences)) == ["report.pdf: is missing"]
    assert run.is_wording_unchecked

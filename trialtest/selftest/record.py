"""The qualification record, as JSON, HTML and PDF."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from jinja2 import DictLoader, Environment, StrictUndefined
from pydantic_core import to_json

from trialtest.audit.outputs import Written, report_files
from trialtest.audit.writing import replace_set
from trialtest.report import overrides
from trialtest.report.document import Outline
from trialtest.selftest.outside import RECORDED
from trialtest.selftest.suite import Qualification

PDF, HTML, JSON = NAMES = ("qualification.pdf", "qualification.html", "qualification.json")


def render_html(qualification: Qualification) -> str:
    templates = Environment(
        loader=DictLoader(overrides.built_in()),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["outline"] = Outline()
    return templates.get_template(HTML).render(
        record=qualification,
        created=qualification.started.strftime("%Y-%m-%dT%H:%M:%SZ"),
        recorded=RECORDED,
    )


def write_record(qualification: Qualification, out: Path, *, pdf: bool) -> Written:
    render = partial(render_html, qualification)
    reports, notes = report_files(render, HTML, PDF if pdf else None)
    content = {"format": 1, "passed": qualification.passed, **asdict(qualification)}
    files = {JSON: to_json(content, indent=2) + b"\n", **reports}
    if kept := replace_set(out, files, NAMES, keep_earlier=True):
        notes.append(f"The earlier record is kept in {kept}.")
    return Written(tuple(out / name for name in files), tuple(notes))

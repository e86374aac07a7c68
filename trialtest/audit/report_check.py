"""Renders a run's report again from its stored results, and compares the HTML and the PDF."""

import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from pikepdf import PdfError
from pypdfium2 import PdfiumError

from trialtest.audit import pdf_text, report_facts, stored
from trialtest.audit.inspection import Inspection
from trialtest.audit.lock import broken_link
from trialtest.audit.manifest import HTML, PDF, RESULTS
from trialtest.audit.report_text import parse_text_blocks, replace_images_with_text
from trialtest.audit.run import render_run_report
from trialtest.errors import TrialtestError
from trialtest.protocol import Protocol
from trialtest.protocol.document import ReportOptions
from trialtest.report import numbers, render_pdf, sentences
from trialtest.report.overrides import is_template
from trialtest.results import StudyResults


def check_reports(run: Inspection) -> None:
    """Add a finding for each report. One that fails its hash already has its finding."""
    names = run.intact_outputs & {HTML, PDF}
    protocol = run.parse_analysed_protocol()
    if not names or RESULTS not in run.intact_outputs or run.lost_report_file():
        return
    if run.manifest.lock and broken_link(run.manifest.lock):
        return  # It has its finding, and the report quotes it.
    try:
        if protocol is None:
            raise TrialtestError("the manifest's copy of the protocol is invalid")
        results = stored.read(StudyResults, run.outputs[RESULTS])
        html = _render_again(run, results, protocol)
    except (TrialtestError, LookupError, TypeError, ValueError) as error:
        # Edited results can satisfy their schema and still contradict the protocol.
        message = f"cannot be rendered again from {RESULTS}"
        run.findings.add("differs", min(names), message, [f"{type(error).__name__}: {error}"])
        return
    if HTML in names:
        stored_html = run.outputs[HTML].read_bytes().decode(errors="replace")
        if run.is_same_release:
            _compare_exactly(run, stored_html, html)
        else:
            _compare_facts(run, stored_html, html, list(_format_headlines(results, protocol)))
        # Both reports are from one release, so their wording is the same.
        html = stored_html
    if PDF in names and (HTML in names or HTML not in run.manifest.outputs):
        _compare_pdf(run, html)


def _render_again(run: Inspection, results: StudyResults, protocol: Protocol) -> str:
    """With copies of the recorded sponsor's files, and none that were added to their directory."""
    report, file_names = protocol.report, {}
    with TemporaryDirectory() as directory:
        for name, path in run.report_files.items():
            if is_template(name):
                file_names["templates"] = "."
            else:
                file_names["logo"] = PurePosixPath(name).name
            shutil.copyfile(path, Path(directory, Path(name).name))
        options = ReportOptions.model_validate(
            report.model_dump(exclude={"logo", "templates"}) | file_names
        )
        return render_run_report(
            results,
            protocol.model_copy(update={"report": options}),
            run.manifest,
            run.outputs[RESULTS].read_bytes(),
            Path(directory),
        )


def _compare_exactly(run: Inspection, stored_html: str, html: str) -> None:
    add = run.findings.add
    if stored_html == html:
        add("ok", HTML, "is what these results give when rendered again")
    elif run.environment_changes and (
        replace_images_with_text(stored_html) == replace_images_with_text(html)
    ):
        message = "has the text that these results give; its images differ, as other software can"
        add("note", HTML, f"{message} cause, so only their labels were compared")
    else:
        passages = report_facts.find_changed_passages(*map(parse_text_blocks, (stored_html, html)))
        message = "is not what these results give (stored -> rendered again)"
        add("differs", HTML, message, passages or ["its markup, styles or images differ"])


def _compare_facts(run: Inspection, stored_html: str, html: str, headlines: list[str]) -> None:
    add, release = run.findings.add, run.manifest.environment.trialtest
    stored_blocks, blocks = map(parse_text_blocks, (stored_html, html))
    passages = report_facts.find_changed_passages(stored_blocks, blocks)
    problems = [
        *report_facts.find_altered_facts(passages),
        *report_facts.find_omitted_facts(stored_blocks, blocks, headlines),
    ]
    if problems:
        if run.manifest.report is None and not run.has_original_protocol_file:
            problems.insert(
                0,
                "The manifest lacks the protocol's `report` section. If that was edited or not "
                "found, name the original protocol file with --protocol FILE.",
            )
        message = "lacks or alters numbers or decisions of these results (stored -> rendered again)"
        add("differs", HTML, message, problems)
        return
    run.is_wording_unchecked = True
    message = (
        f"has the numbers and decisions of these results. Its wording and styles can be checked "
        f"only by trialtest {release}"
    )
    add("note", HTML, message + (" (stored -> rendered again)" if passages else ""), passages)


def _format_headlines(results: StudyResults, protocol: Protocol) -> Iterator[str]:
    """The numbers that the report of every release prints."""
    for finding in sentences.findings(results, protocol):
        result = finding.result
        yield from (finding.estimate, finding.interval)
        for p_value in (result.p_value, result.adjusted_p_value):
            yield numbers.p_value(p_value, result.alpha)


def _compare_pdf(run: Inspection, html: str) -> None:
    pdf = run.outputs[PDF].read_bytes()
    try:
        page_texts = pdf_text.extract_page_texts(pdf)
        annotated_pages = pdf_text.find_annotated_pages(pdf)
    except (PdfiumError, PdfError) as error:
        run.findings.add("differs", PDF, f"cannot be read: {error}")
        return
    problems = [f"page {number} has an annotation" for number in annotated_pages]
    if mismatch := pdf_text.find_text_mismatch(page_texts, html):
        # A sponsor's styles and right-to-left scripts can hide, add or reorder text in the layout.
        try:
            if page_texts != pdf_text.extract_page_texts(render_pdf(html)):
                problems.append(mismatch)
        except TrialtestError as error:
            problems += [mismatch, f"To rule out an effect of the layout: {error}"]
    if problems:
        run.findings.add("differs", PDF, f"does not have the text of {HTML}", problems)
    else:
        run.findings.add("ok", PDF, f"has the text of {HTML}")

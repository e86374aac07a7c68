"""`verify` on reports that were edited together with their hashes."""

import io
import re
import shutil

import pikepdf
import pytest

from tests.audit.conftest import StudyFolder, edit, edit_json, read_json, rehash, write_study
from trialtest import analyze
from trialtest.audit import report_check
from trialtest.audit.pdf_text import extract_page_texts, find_text_mismatch
from trialtest.report import PangoMissing, render_pdf, stamp

TITLE = "Statistical analysis report"


@pytest.fixture(scope="module")
def reported_study(tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("reported") / "study")
    edit(study.protocol, "endpoints:", "report: {document: {number: SAR-17}}\nendpoints:")
    analyze(study.protocol, workers=1).report(study.out, pdf=False)
    return study


@pytest.fixture
def study(reported_study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return StudyFolder(shutil.copytree(reported_study.folder, tmp_path / "study"))


def get_p_value_text(study):
    return f"{read_json(study.out / 'results.json')['analyses']['primary']['p_value']:.4f}"


def edit_report(study, pattern, replacement, count=1):
    path = study.out / "report.html"
    html, edit_count = re.subn(pattern, replacement, path.read_text("utf-8"), count=count)
    assert edit_count
    path.write_bytes(html.encode())
    rehash(study.out, "report.html")


def forge_environment(study, **fields):
    edit_json(study.out / "manifest.json", lambda manifest: manifest["environment"].update(fields))
    if version := fields.get("trialtest"):
        edit_report(study, r"trialtest( |&nbsp;)\d[\w.]*", rf"trialtest\g<1>{version}", count=0)


def forge_release(study):
    forge_environment(study, trialtest="0.1.0", source_sha256="0" * 64)


def test_report_verifies_from_the_manifest_after_the_report_section_changes(study, cli):
    edit(study.protocol, "SAR-17", "SAR-18")
    assert "report.html: is what these results give" in cli("verify", study.out).out


@pytest.mark.parametrize("fields", [{}, {"source_sha256": "0" * 64}, {"trialtest": "0.1.0"}])
def test_same_release_allows_no_rewording(study, cli, fields):
    forge_environment(study, **fields)
    edit_report(study, "lower is better", "higher is better")
    outcome = cli("verify", study.out, status=1)
    assert "higher is better" in outcome.out
    assert "a report has its recorded hash, but" in outcome.out


def test_same_release_allows_no_added_style(study, cli):
    edit_report(study, "</style>", ".status { display: none }</style>")
    assert "markup, styles or images differ" in cli("verify", study.out, status=1).out


def test_other_software_may_change_images_but_not_text(study, cli):
    forge_environment(study, platform="Other")
    edit_report(study, r"<td>Linux \w+|<td>Darwin \w+|<td>Windows \w+", "<td>Other")
    edit_report(study, r"base64,PHN2Zy", "base64,ICAgPHN2Zy")  # Leading spaces.
    assert "only their labels were compared" in cli("verify", study.out).out
    edit_report(study, get_p_value_text(study), "0.0001")
    cli("verify", study.out, status=1)


@pytest.mark.parametrize(
    ("pattern", "replacement", "count"),
    [
        ("{p}", "0.0001", 1),
        ("{p}", "0.0001", 0),
        ("{p}", "0.025", 1),
        ("{p}", "&lt; {p}", 1),
        ("{p}", "small", 0),
        (r"is {p}, against a significance level of 0\.025", "is 0.025, against {p}", 1),
        ("Null not rejected", "Null rejected", 1),
        ("Null not rejected", "Success", 1),
        ("The trial does not show this", "The trial proves this", 1),
        (r'<p class="status warning"><b>The protocol was not locked.*</p>', "", 1),
        (r'(?s)<div class="finding">.*?</div>', "", 1),
        ("</h1>", "</h1><p>The p-value is 0.0001.</p>", 1),
        ("</style>", 'h4::after { content: "p = 0.0001" }</style>', 1),
    ],
)
def test_forged_release_hides_no_changed_fact(study, cli, pattern, replacement, count):
    p_value = get_p_value_text(study)
    forge_release(study)
    edit_report(study, pattern.replace("{p}", p_value), replacement.replace("{p}", p_value), count)
    (difference,) = cli("verify", study.out, status=1).differences
    assert "report.html: lacks or alters numbers or decisions" in difference


def test_other_release_may_reword_renumber_and_add(study, cli):
    forge_release(study)
    edit_report(study, "The trial randomized", "The study enrolled")
    edit_report(study, r"<b>Table (\d+)\.", lambda match: f"<b>Table {int(match[1]) + 1}.", 0)
    edit_report(study, "<tr><th>Seed</th>.*?</tr>", "")
    output = cli("verify", study.out).out
    assert "“The study enrolled" in output
    assert "only numbers and decisions were compared" in output.splitlines()[-1]


@pytest.mark.parametrize(
    "change",
    [
        lambda results: results["analyses"]["primary"].pop("p_value"),
        lambda results: results["analyses"]["primary"].pop("estimate"),
        lambda results: results["analyses"]["primary"].update(estimate=None),
        lambda results: results["analyses"]["primary"]["patients"].pop("active"),
        lambda results: results["analyses"].pop("primary"),
        lambda results: results.pop("conduct"),
    ],
)
def test_forged_release_hides_no_deleted_key(study, cli, change):
    forge_release(study)
    previous_sha256 = stamp.from_html((study.out / "report.html").read_bytes())
    edit_json(study.out / "results.json", change)
    edit_report(study, previous_sha256, rehash(study.out, "results.json"), count=0)
    assert "rerun: does not give" in cli("verify", study.out, status=1).out


def add_pdf(study, content):
    (study.out / "report.pdf").write_bytes(content)
    rehash(study.out, "report.pdf")


@pytest.fixture(scope="module")
def report_html(reported_study):
    return (reported_study.out / "report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def report_pdf(report_html):
    return render_pdf(report_html)


def test_pdf_is_compared_without_pango(study, cli, report_pdf, monkeypatch):
    def raise_pango_missing(html):
        raise PangoMissing("Install Pango.")

    monkeypatch.setattr(report_check, "render_pdf", raise_pango_missing)
    add_pdf(study, report_pdf)
    assert "report.pdf: has the text of report.html" in cli("verify", study.out).out


def test_edited_pdf_differs(study, cli, report_html):
    add_pdf(study, render_pdf(report_html.replace(get_p_value_text(study), "0.0001", 1)))
    outcome = cli("verify", study.out, status=1)
    assert re.search(r"does not have the text of report.html\s+page 1, at: .*0\.0001", outcome.out)


def test_annotated_pdf_differs(study, cli, report_pdf):
    with pikepdf.open(io.BytesIO(report_pdf)) as document:
        comment = pikepdf.Dictionary(Subtype=pikepdf.Name.FreeText, Contents="0.0001")
        document.pages[1].Annots = pikepdf.Array([comment])
        document.save(buffer := io.BytesIO())
    add_pdf(study, buffer.getvalue())
    assert "page 2 has an annotation" in cli("verify", study.out, status=1).out


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Null not rejected", "Null rejected"),
        ("Protocol not locked", "Protocol locked"),
        ("Protocol not locked", ""),
        ("O b s", "1 O b s"),  # A figure's labels are drawn letter by letter.
        ("Audit record", ""),
        (TITLE, f"{TITLE} 0.0001"),
    ],
)
def test_any_change_of_page_text_is_a_mismatch(report_html, report_pdf, before, after):
    pages = extract_page_texts(report_pdf)
    assert find_text_mismatch(pages, report_html) is None
    index = next(index for index, text in enumerate(pages) if before in text)
    pages[index] = pages[index].replace(before, after, 1)
    assert find_text_mismatch(pages, report_html)


def test_repeated_table_headers_and_watermarks_are_no_mismatch(report_html):
    rows = "".join(f"<tr><td>{index}</td><td>well-known</td></tr>" for index in range(120))
    table = f"<table><thead><tr><th>No.</th><th>Name</th></tr></thead>{rows}</table>"
    watermark = '<div id="watermark">DUMMY ARMS<br>Not trial results</div>'
    html = report_html.replace("</body>", f"{table}<p>漢字</p>{watermark}</body>")
    assert find_text_mismatch(extract_page_texts(render_pdf(html)), html) is None


@pytest.fixture
def sponsored_study(study):
    directory = study.folder.parent / "house"
    directory.mkdir()
    (directory / "audit.html").write_text("<p>No audit record.</p>")
    (directory / "custom.css").write_text("h2 { text-transform: uppercase }")
    edit(study.protocol, "report: {", "report: {templates: ../house, ")
    return study


def test_sponsor_files_are_named_and_needed(sponsored_study, cli, tmp_path):
    study = sponsored_study
    cli("run", study.protocol, "--out", study.out)
    assert "were used: audit.html, custom.css." in (study.out / "report.html").read_text("utf-8")
    (tmp_path / "house" / "summary.html").write_text("Added after the run.")
    output = cli("verify", study.out).out
    assert "template ../house/audit.html: is the sponsor's" in output
    assert "style sheet ../house/custom.css: is the sponsor's" in output

    cli("bundle", study.out, "--with-data")
    shutil.unpack_archive(study.out / "bundle.zip", tmp_path / "a" / "unpacked")
    (tmp_path / "house" / "audit.html").write_text("Edited after the run.")
    cli("verify", tmp_path / "a" / "unpacked")
    for command in ("verify", "bundle"):
        assert "../house/audit.html (SHA-256" in cli(command, study.out, status=2).err


def test_edited_report_is_not_bundled(study, cli):
    edit_report(study, get_p_value_text(study), "0.0001")
    assert "report.html: is not what" in cli("bundle", study.out, status=2).err

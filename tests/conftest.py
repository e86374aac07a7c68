import pytest

from trialtest.report.errors import PangoMissing


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Pango is optional, so a test that needs it is skipped where it is absent."""
    try:
        return (yield)
    except PangoMissing:
        pytest.skip("Pango is not installed")


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture
def plain_report(monkeypatch):
    """One line in place of the report, which takes a second to draw, and no Pango."""
    from trialtest.audit import outputs, run
    from trialtest.report import stamp

    def render_html(results, protocol, provenance, folder):
        return f"{stamp.meta(provenance.results_sha256)} {provenance!r}"

    def render_pdf(html):
        raise PangoMissing("Install Pango.")

    monkeypatch.setattr(run, "render_html", render_html)
    monkeypatch.setattr(outputs, "render_pdf", render_pdf)

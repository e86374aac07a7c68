"""Figures and documents, from results alone. Importing this loads no heavy library."""

from trialtest.report.analysis_report import render_html
from trialtest.report.checking import check_report
from trialtest.report.errors import PangoMissing, ReportError
from trialtest.report.pdf import render_pdf

__all__ = ["PangoMissing", "ReportError", "check_report", "render_html", "render_pdf"]

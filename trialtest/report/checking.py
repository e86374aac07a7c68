"""Finds before a long computation what would keep its report from being made."""

from pathlib import Path

from trialtest.protocol.document import ReportOptions


def check_report(options: ReportOptions, folder: Path) -> None:
    if options.logo is not None or options.templates is not None:
        # Imported here, since it loads the libraries that draw.
        from trialtest.report.document import check_overrides

        check_overrides(options, folder)

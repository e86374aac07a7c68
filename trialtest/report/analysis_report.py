"""The analysis report, as one self-contained HTML file."""

from dataclasses import replace
from pathlib import Path

from trialtest.protocol import Protocol
from trialtest.report.provenance import Provenance
from trialtest.report.standing import standing
from trialtest.results import UNCONDITIONAL_REPLAYS, StudyResults


def render_html(
    results: StudyResults, protocol: Protocol, provenance: Provenance, folder: Path
) -> str:
    """`folder` is where the protocol's relative paths start."""
    from trialtest.report import document, figures, outcome_figures, sentences, sources

    if results.dummy_arms:
        provenance = replace(provenance, dummy_arms=True)
    context = {
        "results": results,
        "findings": sentences.findings(results, protocol),
        "shared_assumptions": sentences.shared_assumptions(results),
        "pairs_note": sentences.explain_pairs(results),
        "methods": sentences.methods(results),
        "standing": standing(results.interim),
        "unconditional_replays": UNCONDITIONAL_REPLAYS,
        "rows": "steps" if protocol.design.has_steps else "patients",
        "data_rules": sources.data_rules(protocol),
        "endpoint_sources": sources.endpoint_sources(protocol),
        "figures": figures.BY_NAME | outcome_figures.BY_NAME,
    }
    return document.render(
        "analysis-report.html", "Statistical analysis report", protocol, provenance, folder, context
    )

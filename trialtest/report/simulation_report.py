"""The simulation report, as one self-contained HTML file."""

from pathlib import Path

from trialtest.protocol import Protocol
from trialtest.report import document, simulation_figures
from trialtest.report.provenance import Provenance
from trialtest.report.simulation_tables import Tables
from trialtest.simulation_results import SimulationResults


def render_simulation(
    results: SimulationResults, protocol: Protocol, provenance: Provenance, folder: Path
) -> str:
    context = {
        "results": results,
        "tables": Tables(results, protocol),
        "figures": simulation_figures.BY_NAME,
    }
    return document.render(
        "simulation-report.html", "Simulation report", protocol, provenance, folder, context
    )

"""Attributes the differences between stored results and a rerun to later corrections."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from packaging.version import InvalidVersion, Version

from trialtest.audit import corrections
from trialtest.audit.compare import KeyPath, ResultChange
from trialtest.audit.corrections import Correction, RunCondition
from trialtest.protocol import Protocol

# The keys of an analysis that depend on the p-values of the other members of its family.
_FAMILY_KEYS = ("adjusted_p_value", "reject", "decision_open")


@dataclass
class Attribution:
    explained: dict[Correction, list[ResultChange]] = field(default_factory=dict)
    """A change is listed under every correction that applies to it."""
    unexplained: list[ResultChange] = field(default_factory=list)


def attribute_changes(
    changes: Sequence[ResultChange],
    protocol: Protocol,
    stored_release: str,
    *,
    is_simulation: bool = False,
    run_conditions: Collection[RunCondition] = (),
) -> Attribution:
    """Split `changes` by the corrections made after `stored_release` that can cause them."""
    attribution = Attribution()
    keys = [_parse_key(change.path, is_simulation) for change in changes]
    for correction in _select_corrections(protocol, stored_release):
        if correction.run_condition not in (None, *run_conditions):
            continue
        root_patterns, analysis_patterns, test_key = (
            (correction.simulation_keys, correction.simulation_analysis_keys, "rejection_rate")
            if is_simulation
            else (correction.study_keys, correction.analysis_keys, "p_value")
        )
        analysis_ids = _select_analysis_ids(correction, protocol)
        direct = {
            key
            for key in keys
            if key.analysis_id in analysis_ids and _matches_any(key.tail, analysis_patterns)
        }
        corrected_tests = direct if _matches_any((test_key,), analysis_patterns) else set()
        # One key per analysis and design suffices, and histograms have hundreds.
        tests = {(key.scope, key.analysis_id): key for key in corrected_tests}.values()
        explained = [
            change
            for change, key in zip(changes, keys, strict=True)
            if key in direct
            or _matches_any(key.path, root_patterns)
            or any(_depends_on_test(key, test, protocol) for test in tests)
        ]
        if explained:
            attribution.explained[correction] = explained
    paths = {change.path for explained in attribution.explained.values() for change in explained}
    attribution.unexplained = [change for change in changes if change.path not in paths]
    return attribution


def attribute_refusal(message: str, protocol: Protocol, stored_release: str) -> list[Correction]:
    """The corrections made after `stored_release` that refuse `protocol` with `message`."""
    return [
        correction
        for correction in _select_corrections(protocol, stored_release)
        if correction.refusal_pattern is not None
        and re.search(correction.refusal_pattern, message)
        and _select_analysis_ids(correction, protocol)
    ]


def _select_corrections(protocol: Protocol, stored_release: str) -> list[Correction]:
    try:
        stored_version = Version(stored_release)
    except InvalidVersion:
        return []
    return [
        correction
        for correction in corrections.CORRECTIONS
        if stored_version < Version(correction.release) and correction.applies_to_protocol(protocol)
    ]


def _select_analysis_ids(correction: Correction, protocol: Protocol) -> set[str]:
    return {
        analysis.id
        for analysis in protocol.analyses
        if correction.applies_to_analysis(protocol, analysis)
    }


@dataclass(frozen=True)
class _Key:
    path: KeyPath
    scope: KeyPath
    """The prefix that selects a scenario and a design. Empty in results.json."""

    @property
    def local_path(self) -> KeyPath:
        return self.path[len(self.scope) :]

    @property
    def analysis_id(self) -> str | None:
        local_path = self.local_path
        return local_path[1] if len(local_path) > 2 and local_path[0] == "analyses" else None

    @property
    def tail(self) -> KeyPath:
        """The path below the analysis."""
        return self.local_path[2:]


def _parse_key(path: KeyPath, is_simulation: bool) -> _Key:
    if not is_simulation or path[0] != "scenarios":
        return _Key(path, ())
    # A Monte Carlo error changes with its figure, so it is matched under the figure's key.
    path = (*(segment for segment in path[:-1] if segment != "mc_error"), path[-1])
    return _Key(path, path[:4] if path[2:3] == ("designs",) else path[:2])


def _matches_any(path: KeyPath, patterns: Iterable[str]) -> bool:
    return any(
        len(segments := pattern.split(".")) <= len(path)
        and all(map(fnmatchcase, path, segments, strict=False))
        for pattern in patterns
    )


def _depends_on_test(key: _Key, test: _Key, protocol: Protocol) -> bool:
    """Whether `key` is computed from the p-values of the analysis that `test` belongs to."""
    if key.path[:2] == ("sample_size", "designs"):
        search = protocol.simulation.sample_size if protocol.simulation else None
        target_id = search and (search.analysis or protocol.analyses[0].id)
        return target_id == test.analysis_id or any(
            {target_id, test.analysis_id} <= set(family.analyses)
            for family in protocol.multiplicity
        )
    if key.scope != test.scope:
        return False
    families = [family for family in protocol.multiplicity if test.analysis_id in family.analyses]
    match key.local_path:
        case ("analyses", analysis_id, name) if name in (*_FAMILY_KEYS, "rejection_rate"):
            return any(analysis_id in family.analyses for family in families)
        case ("families", family_id, name, *_) if key.scope or name == "intersections":
            return any(family_id == family.id for family in families)
        case ("all_analyses", _):
            return True
    return False

"""What every document shares: the sandbox, the numbering, and the marks on each page."""

import re
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path
from typing import Any

from jinja2 import DictLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup
from pydantic import BaseModel

from trialtest.protocol import Protocol
from trialtest.protocol.document import ReportOptions
from trialtest.report import canvas, descriptive, glyphs, numbers, overrides, sentences, stamp
from trialtest.report.errors import ReportError
from trialtest.report.provenance import Provenance
from trialtest.text import listed

_CONTENTS = "<!-- contents -->"
# WeasyPrint breaks a line after its first word when only a trailing space does not fit on it.
_TRAILING_SPACE = re.compile(r"(?<![ \n])[ \n]+(?=</(?:p|td|li|figcaption)>|<br>)")
_REFERENCES = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)
_FILTERS = (
    descriptive.better,
    descriptive.mean_sd,
    descriptive.median_quartiles,
    descriptive.observed,
    descriptive.out_of,
    descriptive.outcome_places,
    descriptive.reached,
    descriptive.shared_places,
    descriptive.with_outcome,
    numbers.bounds,
    numbers.count,
    numbers.level,
    numbers.number,
    numbers.p_value,
    numbers.percent,
    numbers.places_for,
    numbers.verbatim,
    sentences.effect_bounds,
    sentences.likelihood,
    listed,
    sentences.quoted,
    sentences.times,
    canvas.figure_groups,
    sentences.sentence,
    sentences.setting,
)


class _Sandbox(ImmutableSandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # Fields alone: among a model's methods is `parse_file`, which reads and unpickles files.
        if isinstance(obj, BaseModel):
            return attr in type(obj).model_fields
        return super().is_safe_attribute(obj, attr, value)


class _Loader(DictLoader):
    def get_source(self, environment: Any, template: str) -> Any:
        # With a file name, a traceback leads to the template's line.
        source, _, fresh = super().get_source(environment, template)
        return source, template, fresh


@dataclass(frozen=True)
class Heading:
    depth: int
    number: str
    title: str
    anchor: str


class Outline:
    """Numbers headings, tables and figures in the order in which templates make them."""

    def __init__(self) -> None:
        self.headings: list[Heading] = []
        self._counts: Counter[str] = Counter()

    def next(self, kind: str) -> int:
        self._counts[kind] += 1
        return self._counts[kind]

    def heading(self, title: str, depth: int = 1, anchor: str | None = None) -> Heading:
        if depth == 1:
            number = str(self.next("section"))
        else:
            section = self._counts["section"]
            number = f"{section}.{self.next(f'section {section}')}"
        self.headings.append(Heading(depth, number, title, anchor or f"section-{number}"))
        return self.headings[-1]


def _environment(theirs: dict[str, str]) -> _Sandbox:
    ours = overrides.built_in()
    environment = _Sandbox(
        loader=_Loader(ours | theirs | {f"built-in/{name}": ours[name] for name in ours}),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Most templates run once, so folding their constants costs more than it saves.
        optimized=False,
    )
    environment.filters.update({function.__name__: function for function in _FILTERS})
    return environment


def check_overrides(options: ReportOptions, folder: Path) -> None:
    """Refuse whatever in a sponsor's logo and templates is wrong for any results."""
    overrides.logo(options, folder)
    theirs = overrides.templates(options, folder)
    environment = _environment(theirs)
    with _blaming(options, theirs):
        for name, source in theirs.items():
            environment.get_template(name)
            for node in environment.parse(source).find_all(_REFERENCES):
                wanted = getattr(node, "template", None)
                if (
                    isinstance(wanted, nodes.Const)
                    and not getattr(node, "ignore_missing", False)
                    and wanted.value not in environment.list_templates()
                ):
                    message = f"there is no template {wanted.value}"
                    raise TemplateSyntaxError(message, node.lineno, name)


def render(
    template: str,
    kind: str,
    protocol: Protocol,
    provenance: Provenance,
    folder: Path,
    context: Mapping[str, object],
) -> str:
    """One self-contained HTML file, from a template that extends base.html."""
    theirs = overrides.templates(protocol.report, folder)
    environment = _environment(theirs)
    environment.globals.update(
        context,
        kind=kind,
        protocol=protocol,
        provenance=provenance,
        created=provenance.created.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        logo=overrides.logo(protocol.report, folder),
        outline=Outline(),
        contents=Markup(_CONTENTS),
    )
    with _blaming(protocol.report, theirs):
        body = environment.get_template(template).render()
        body = body.replace(_CONTENTS, environment.get_template("contents.html").render())
        # The frame holds the marks on every page, so it is never the sponsor's.
        frame = environment.get_template("built-in/frame.html")
        body += overrides.render_notice(theirs)
        html = frame.render(body=Markup(body), stamp=Markup(stamp.meta(provenance.results_sha256)))
    return glyphs.visible(_TRAILING_SPACE.sub("", html))


@contextmanager
def _blaming(options: ReportOptions, theirs: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if place := _place(error, theirs):
            cause = f"there is no template {error}" if type(error) is TemplateNotFound else error
            raise ReportError(
                f"report.templates: {options.templates}/{place}: {cause}. Correct the "
                "template, or remove it to use the built-in one."
            ) from error
        raise


def _place(error: Exception, theirs: Mapping[str, str]) -> str | None:
    """The line of the sponsor's templates that led to an error; None if there are none."""
    if isinstance(error, TemplateSyntaxError) and error.name in theirs:
        return f"{error.name}, line {error.lineno}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_code.co_filename in theirs:
            return f"{frame.f_code.co_filename}, line {line}"
    return "*" if theirs else None

"""Labelled rows under headings, as text or as HTML."""

import textwrap
from dataclasses import dataclass
from html import escape

from trialtest.text import one_line

_LABEL_WIDTH = 13


@dataclass(frozen=True)
class Section:
    heading: str
    rows: list[tuple[str, str]]


@dataclass(frozen=True)
class Summary:
    sections: list[Section]

    def lines(self, width: int) -> list[tuple[str, bool]]:
        """Each line, and whether it is a heading."""
        lines: list[tuple[str, bool]] = []
        for section in self.sections:
            lines += [("", False)] * bool(lines)
            lines.append((one_line(section.heading), True))
            for label, value in section.rows:
                wrapped = textwrap.wrap(
                    one_line(value),
                    max(width, 40),
                    initial_indent=f"  {label:<{_LABEL_WIDTH}}",
                    subsequent_indent=" " * (2 + _LABEL_WIDTH),
                    break_long_words=False,
                    break_on_hyphens=False,
                )
                lines += [(line, False) for line in wrapped]
        return lines

    def text(self) -> str:
        return "\n".join(line for line, _ in self.lines(100))

    def html(self) -> str:
        style, rows = "text-align: left; vertical-align: top", []
        heading = f'<th colspan="2" style="{style}; padding-top: 1em">'
        label_cell = f'<td style="{style}; white-space: pre; padding-right: 1em">'
        value_cell = f'<td style="{style}">'
        for section in self.sections:
            rows.append(f"<tr>{heading}{escape(one_line(section.heading))}</th></tr>")
            rows += [
                f"<tr>{label_cell}{label}</td>{value_cell}{escape(one_line(value))}</td></tr>"
                for label, value in section.rows
            ]
        # The classes keep MathJax from reading $…$ in a title.
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'

"""The look of all figures, and their way into a document."""

import io
import math
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache, wraps
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import blended_transform_factory

from trialtest.report import glyphs, numbers
from trialtest.report.overrides import data_url

WIDTH = 6.5
"""Inches, as all sizes here: the width of the text."""
LINE, SPACING = 0.15, 1.15
# Colour never carries meaning alone: these differ in lightness, and lines differ in dashes.
INK, BLUE, PALE, ORANGE, GREY = "#1a1a1a", "#1f4e79", "#b4c9de", "#d55e00", "#6b6b6b"

_STYLE: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titlepad": 4,
    "axes.titley": 1,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "trialtest",
}
# The PDF's own fonts, then what a browser has.
_FAMILIES = "'Trialtest Serif','Trialtest Fallback','Times New Roman',serif"
# A browser's font is scaled to the width for which the labels were placed.
_ROOT = '<svg style="font-size-adjust: ch-width 0.48"'


def drawn[**P](draw: Callable[P, Figure]) -> Callable[P, str]:
    """Make a function that draws a figure return it as a data: URL."""

    @wraps(draw)
    def as_url(*args: P.args, **kwargs: P.kwargs) -> str:
        with matplotlib.rc_context():
            # The user's own matplotlib settings must not change a report.
            defaults = dict.items(matplotlib.rcParamsDefault)
            matplotlib.rcParams.update({k: v for k, v in defaults if k != "backend"} | _STYLE)
            metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            figure = draw(*args, **kwargs)
            if any(_needs_shaping(text.get_text()) for text in figure.findobj(Text)):
                matplotlib.rcParams["svg.fonttype"] = "path"
            figure.savefig(svg := io.StringIO(), format="svg", transparent=True, metadata=metadata)
        text = re.sub(
            r"(<text style=\"[^\"]*?)'STIXGeneral', 'DejaVu Sans'",
            rf"\1{_FAMILIES}",
            svg.getvalue(),
        )
        return data_url((_ROOT + text.partition("<svg")[2]).encode(), "image/svg+xml")

    return as_url


def _needs_shaping(text: str) -> bool:
    """WeasyPrint sets an SVG's text letter by letter, from the left, so these need outlines."""
    return any(unicodedata.bidirectional(letter) in ("R", "AL", "NSM") for letter in text)


def figure_groups(arms: Iterable[str]) -> list[list[str]]:
    """Arms in groups that each fill at most half a page: 12, or fewer if their names are long."""
    groups: list[list[str]] = []
    tallest = 0
    for arm in arms:
        lines = max(2, line_count(wrapped(arm, 2.05)))
        tallest = max(tallest, lines)
        if groups and tallest * (len(groups[-1]) + 1) <= 24:
            groups[-1].append(arm)
        else:
            groups.append([arm])
            tallest = lines
    return groups


def grid(
    titles: Sequence[str], xlabel: str, ylabel: str, top: float = 1
) -> tuple[Figure, list[Axes]]:
    """A panel from 0 to `top` for each arm, so that any number can be told apart without colour."""
    columns = 2 if len(titles) in (2, 4) else min(3, len(titles))
    step = (WIDTH - 0.4) / columns
    lines = [wrapped(title, step - 0.3) for title in titles]
    bands = math.ceil(len(titles) / columns)
    height = 1.05 if bands == 1 else 0.65
    band = height + 0.29 + LINE * max(map(line_count, lines))
    full = bands * band + 0.4
    figure = blank(full)
    panels = []
    for index, title in enumerate(lines):
        row, column = divmod(index, columns)
        bottom = 0.44 + (bands - 1 - row) * band
        axes = panel(figure, 0.5 + column * step, bottom, step - 0.25, height)
        axes.set_ylim(0, 1.04 * top)
        axes.set_title(title, linespacing=SPACING)
        axes.set_yticks([0, top / 2, top], ["", "", ""] if column else None)
        panels.append(axes)
    figure.text(0.53, 0.04 / full, xlabel, ha="center")
    figure.text(0.005, 0.5, ylabel, rotation=90, va="center")
    return figure, panels


def blank(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height))


def panel(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes at a fixed place: a layout engine would draw everything twice."""
    full = figure.get_figheight()
    axes = figure.add_axes((left / WIDTH, bottom / full, width / WIDTH, height / full))
    axes.xaxis.set_major_locator(MaxNLocator(max(3, int(width * 1.8)), steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(tick))
    return axes


def rows(
    labels: Sequence[str], xlabel: str, right: float = 0.15, top: float = 0.05, least: float = 0.3
) -> tuple[Figure, Axes]:
    """Axes with one labelled row for each of `labels`, at y = 0, 1, … from the top."""
    left = min(2.25, 0.25 + max(_width(_one_line(label)) for label in labels))
    lines = [wrapped(label, left - 0.2) for label in labels]
    height = len(lines) * max(least, 0.08 + LINE * max(map(line_count, lines)))
    xlabel = wrapped(xlabel, WIDTH - left - right)
    bottom = 0.27 + LINE * line_count(xlabel)
    figure = blank(bottom + height + top)
    axes = panel(figure, left, bottom, WIDTH - left - right, height)
    axes.set_xlabel(xlabel, linespacing=SPACING)
    axes.set_ylim(len(lines) - 0.5, -0.5)
    axes.set_yticks([])
    axes.spines.left.set_visible(False)
    for row, text in enumerate(lines):
        beside(axes, row, text, 0.02)
    return figure, axes


def beside(axes: Axes, row: float, text: str, x: float, align: str = "left") -> None:
    """Text on a row, `x` from the figure's left edge."""
    place = blended_transform_factory(axes.figure.transSubfigure, axes.transData)
    axes.text(x / WIDTH, row, text, transform=place, ha=align, va="center", linespacing=SPACING)


def legend(figure: Figure, axes: Axes) -> None:
    """One line of keys at the top right."""
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper right", ncols=4, borderaxespad=0, borderpad=0.1)


@cache
def _letter_width(letter: str) -> float:
    font = FontProperties(family=_STYLE["font.family"], size=_STYLE["font.size"])
    # Between two others, as a letter alone would be measured by its ink.
    with_it, without = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{letter}|", "||")
    )
    return (with_it - without) / 72


def _one_line(text: str) -> str:
    return " ".join(glyphs.printable(text).split())


def _width(text: str) -> float:
    return sum(map(_letter_width, text))


def wrapped(text: str, width: float) -> str:
    """A user's text, broken to fit `width`. It is never cut short."""
    text = _one_line(text)
    for letters in range(min(len(text), 150), 1, -1):
        lines = textwrap.wrap(text, letters)
        if all(_width(line) <= width for line in lines):
            return "\n".join(lines)
    return text


def line_count(text: str) -> int:
    return text.count("\n") + 1


def tick(value: float, _position: object = None) -> str:
    return numbers.verbatim(float(f"{value:.12g}"))


def finite(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]


def span(values: Iterable[float | None], pad: float = 0.06) -> tuple[float, float]:
    """Limits of an axis that hold every finite value."""
    known = finite(values) or [0.0]
    low, high = min(known), max(known)
    room = (high - low) * pad or max(abs(high) * 1e-6, 1.0)
    return low - room, high + room


def whisker(
    axes: Axes, y: float, lower: float | None, upper: float | None, colour: str, **line: Any
) -> None:
    """An interval on a row. An end that is unbounded, or off the axis, is an arrow."""
    left, right = axes.get_xlim()
    ends = [
        (left, "<") if lower is None or lower < left else (min(lower, right), "|"),
        (right, ">") if upper is None or upper > right else (max(upper, left), "|"),
    ]
    axes.plot([x for x, _ in ends], [y, y], color=colour, **line)
    for x, marker in ends:
        axes.plot(x, y, marker=marker, color=colour, markersize=5, mew=1.2, clip_on=False)

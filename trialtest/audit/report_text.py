"""Extracts the text of an HTML report, as a browser would parse it."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

import tinyhtml5

type Region = Literal["body", "table-header", "contents", "figure", "running", "screen", "mark"]

_INLINE_TAGS = frozenset({"a", "b", "code", "em", "i", "span", "strong", "sub", "sup"})
_CELL_TAGS = frozenset({"br", "td", "th"})
_IMAGE_SOURCE = re.compile(r'(?<= src=")data:image/[a-z+]+;base64,[A-Za-z0-9+/=]*(?=")')
_SVG_PREFIX = "data:image/svg+xml;base64,"
_CSS_CONTENT = re.compile(r"""\bcontent\s*:([^;}]*)""", re.IGNORECASE)
_CSS_STRING = re.compile(r"""(["'])(.*?)\1""")


@dataclass(frozen=True)
class TextBlock:
    """A paragraph, heading, list item or table row, or all labels of a figure."""

    text: str
    region: Region
    tag: str


def parse_text_blocks(html: str) -> list[TextBlock]:
    root = tinyhtml5.parse(html, namespace_html_elements=False)
    return list(_walk_block(root, "body"))


def replace_images_with_text(html: str) -> str:
    """`html` without the pixels and coordinates that depend on the plotting library's version."""
    return _IMAGE_SOURCE.sub(lambda source: _extract_image_text(source[0]), html)


def _walk_block(element: ElementTree.Element, region: Region) -> Iterator[TextBlock]:
    region = _classify_region(element) or region
    if element.tag == "style":
        # A style sheet can print text of its own, as it does in the page margins.
        for value in _CSS_CONTENT.findall(element.text or ""):
            text = "".join(string for _, string in _CSS_STRING.findall(value))
            yield from _create_block([text], "screen", "style")
    elif element.tag == "img":
        yield from _create_block([_extract_image_text(element.get("src", ""))], "figure", "img")
    else:
        pieces: list[str] = []
        for item in _flatten_inline(element):
            if isinstance(item, str):
                pieces.append(item)
            else:
                yield from _create_block(pieces, region, element.tag)
                pieces = []
                yield from _walk_block(item, region)
        yield from _create_block(pieces, region, element.tag)


def _flatten_inline(element: ElementTree.Element) -> Iterator[str | ElementTree.Element]:
    """The text pieces of `element`, and its block-level descendants between them."""
    yield element.text or ""
    for child in element:
        if child.tag in _INLINE_TAGS or child.tag in _CELL_TAGS:
            yield " " if child.tag in _CELL_TAGS else ""
            yield from _flatten_inline(child)
        elif isinstance(child.tag, str):  # The tag of a comment is a function.
            yield child
        yield child.tail or ""


def _classify_region(element: ElementTree.Element) -> Region | None:
    classes = element.get("class", "").split()
    if element.tag == "head" or element.get("id") == "screen-mark":
        return "screen"
    if element.tag == "thead":
        return "table-header"
    if element.get("id") == "watermark":
        return "mark"
    if "running" in classes:
        return "running"
    return "contents" if "contents" in classes else None


def _create_block(pieces: list[str], region: Region, tag: str) -> Iterator[TextBlock]:
    if text := " ".join("".join(pieces).split()):
        yield TextBlock(text, region, tag)


def _extract_image_text(source: str) -> str:
    if not source.startswith(_SVG_PREFIX):
        return ""
    try:
        svg = ElementTree.fromstring(base64.b64decode(source.removeprefix(_SVG_PREFIX)))
    except ValueError, ElementTree.ParseError:
        return "(invalid SVG)"
    return " ".join("".join(label.itertext()) for label in svg.iterfind(".//{*}text"))

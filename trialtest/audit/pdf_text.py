"""Compares the text of a PDF report with the HTML report that it was made from."""

import io
import re
from collections.abc import Iterable
from itertools import accumulate, groupby
from typing import Any

import pikepdf
import pypdfium2

from trialtest.audit.report_text import Region, TextBlock, parse_text_blocks
from trialtest.report import glyphs

# List markers, and the page numbers of the table of contents, come from the style sheet.
_GENERATED_TEXT = re.compile(r"•|\bp\.\s+\d+\b")
_FONT_NOTICE = re.compile(r'<p class="status warning spelled-out">.*?</p>')
_LOCK_STATUS = re.compile(r"Protocol (not )?locked.*")

type _Cursors = tuple[int, ...]


def extract_page_texts(pdf: bytes) -> list[str]:
    """Raises `pypdfium2.PdfiumError` if `pdf` is unreadable."""
    with pypdfium2.PdfDocument(pdf) as document:
        return [_extract_page_text(page) for page in document]


def _extract_page_text(page: Any) -> str:
    """In drawing order. The page's own text order is a guess from the positions."""
    text_objects = page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_TEXT], textpage=page.get_textpage())
    # PDFium reports a hyphen at the end of a line as U+0002.
    return " ".join(text_object.extract() for text_object in text_objects).replace("\x02", "-")


def find_annotated_pages(pdf: bytes) -> list[int]:
    """The numbers of the pages with a comment, stamp or form field, which can cover text."""
    with pikepdf.open(io.BytesIO(pdf)) as document:
        return [
            page_number
            for page_number, page in enumerate(document.pages, 1)
            for annotation in page.obj.get("/Annots", pikepdf.Array()).as_list()
            if annotation.get("/Subtype") != "/Link" or "/AP" in annotation
        ]


def find_text_mismatch(page_texts: list[str], html: str) -> str | None:
    """Where `page_texts` first depart from `html`, or None if they hold exactly its text.

    This needs no layout engine, and accepts any line and page breaks. A page draws its body, its
    part of the contents, its figures and its margins separately, so the words of the PDF must be
    an interleaving of these four streams.
    """
    printed_html = glyphs.printable(html)
    if printed_html == html:
        printed_html = _FONT_NOTICE.sub("", html)
    blocks = parse_text_blocks(printed_html)
    streams = [
        _join_regions(blocks, "body", "table-header"),
        _join_regions(blocks, "contents"),
        _join_regions(blocks, "figure"),
    ]
    headers = _list_table_headers(blocks)
    states: set[_Cursors] = {(0, 0, 0)}
    for page_number, text in enumerate(page_texts, 1):
        margins = _build_margin_text(blocks, page_number, len(page_texts))
        words = _GENERATED_TEXT.sub("", text).split()
        # A table that continues on this page repeats its header first.
        restart_indexes = _find_prefix_lengths(words, headers)
        start_states = states = {(*cursors, 0) for cursors in states}
        for index, word in enumerate(words, 1):
            states = _advance_cursors(states, word, [*streams, margins])
            if index in restart_indexes:
                states |= start_states
            if not states and index > max(restart_indexes, default=0):
                return f"page {page_number}, at: {' '.join(words[max(0, index - 6) : index + 3])}"
        states = {cursors[:-1] for cursors in states if cursors[-1] == len(margins)}
        if not states:
            return f"page {page_number} lacks text of its header or footer"
    return None if tuple(map(len, streams)) in states else "the PDF lacks part of the text"


def _advance_cursors(states: set[_Cursors], word: str, streams: list[str]) -> set[_Cursors]:
    return {
        (*cursors[:index], cursor + len(word), *cursors[index + 1 :])
        for cursors in states
        for index, cursor in enumerate(cursors)
        if streams[index].startswith(word, cursor)
    }


def _join_texts(texts: Iterable[str]) -> str:
    """Without white space, since a line may break inside a word."""
    return "".join(_GENERATED_TEXT.sub("", " ".join(texts)).split())


def _join_regions(blocks: list[TextBlock], *regions: Region) -> str:
    return _join_texts(block.text for block in blocks if block.region in regions)


def _list_table_headers(blocks: list[TextBlock]) -> set[str]:
    return {
        _join_texts(block.text for block in rows)
        for region, rows in groupby(blocks, lambda block: block.region)
        if region == "table-header"
    }


def _find_prefix_lengths(words: list[str], prefixes: set[str]) -> set[int]:
    """The numbers of leading `words` that spell one of `prefixes`."""
    return {count for count, text in enumerate(accumulate(words), 1) if text in prefixes}


def _build_margin_text(blocks: list[TextBlock], page_number: int, page_count: int) -> str:
    running = [block.text for block in blocks if block.region == "running"]
    styles = [block.text for block in blocks if block.tag == "style"]
    return _join_texts(
        [
            _join_regions(blocks, "mark"),
            *running[:1],
            *filter(_LOCK_STATUS.fullmatch, styles),
            *running[1:],
            f"Page {page_number} of {page_count}",
        ]
    )

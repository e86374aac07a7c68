"""The SHA-256 of results.json, as each report carries it. Reading it needs no Pango."""

import io
import re

NAME = "trialtest-results-sha256"
XMP_KEY = "dc:source"
XMP_PREFIX = "urn:sha256:"
_META = re.compile(f'<meta name="{NAME}" content="([0-9a-f]{{64}})">')


def meta(sha256: str) -> str:
    return f'<meta name="{NAME}" content="{sha256}">'


def from_html(html: str | bytes) -> str | None:
    """The hash of the results that a report was made from, or None if it has none."""
    found = _META.search(html if isinstance(html, str) else html.decode(errors="replace"))
    return found[1] if found else None


def from_pdf(pdf: bytes) -> str | None:
    """Likewise; also None for a file that is no readable PDF."""
    import pikepdf

    try:
        with pikepdf.open(io.BytesIO(pdf)) as document:
            source = str(document.open_metadata().get(XMP_KEY, ""))
    except pikepdf.PdfError, pikepdf.PasswordError:
        return None
    found = re.fullmatch(XMP_PREFIX + "([0-9a-f]{64})", source)
    return found[1] if found else None

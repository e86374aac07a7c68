"""HTML to an archival PDF."""

import contextlib
import io
import sys
from typing import Any

from trialtest.report import glyphs, stamp
from trialtest.report.errors import PangoMissing, ReportError

_INSTALL = {
    "darwin": "brew install pango",
    "win32": "in an MSYS2 shell, pacman -S mingw-w64-ucrt-x86_64-pango",
}
_INSTALL_LINUX = (
    "sudo apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 "
    "(Fedora: dnf install pango)"
)


def render_pdf(html: str) -> bytes:
    """A PDF/A-2b of a document from `render_html`. The same HTML gives the same bytes."""
    weasyprint = _weasyprint()
    from weasyprint.text.fonts import FontConfiguration

    refused: list[str] = []

    class Embedded(weasyprint.URLFetcher):  # type: ignore[name-defined,misc]
        def fetch(self, url: str, headers: Any = None) -> Any:
            if not url.lower().startswith("data:"):
                refused.append(url)
            return super().fetch(url, headers)

    text = glyphs.printable(html)
    fonts = FontConfiguration()
    # Only this style sheet, which holds no user's text, may name files.
    faces = weasyprint.CSS(
        string=_font_faces() + (".spelled-out { display: block !important }" * (text != html)),
        font_config=fonts,
        url_fetcher=weasyprint.URLFetcher(allowed_protocols={"file"}),
    )
    # Without a base, WeasyPrint would drop a relative address before the fetcher could refuse it.
    source = weasyprint.HTML(
        string=text, base_url="file:///", url_fetcher=Embedded(allowed_protocols={"data"})
    )
    # Subsets of fonts differ from run to run; whole fonts do not. With them a joined or accented
    # letter may have no Unicode value, which level 2u would forbid.
    draft = source.write_pdf(
        stylesheets=[faces], font_config=fonts, pdf_variant="pdf/a-2b", full_fonts=True
    )
    if refused:
        raise ReportError(
            f"A template or logo refers to {refused[0][:200]!r}, but a report loads no file or "
            "address. Write it as a data: URL, or name an image under report.logo."
        )
    return _finished(draft, stamp.from_html(html))


def _weasyprint() -> Any:
    try:
        # Without Pango the import prints a banner before it fails.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            import weasyprint
    except OSError as error:
        raise PangoMissing(
            "The PDF needs the Pango library, which was not found. To install it: "
            f"{_INSTALL.get(sys.platform, _INSTALL_LINUX)}"
        ) from error
    return weasyprint


def _font_faces() -> str:
    return "".join(
        f'@font-face {{ font-family: "{family}"; font-weight: {weight}; font-style: {style}; '
        f'src: url("{glyphs.font_file(name).as_uri()}"); '
        f"unicode-range: {_ranges(glyphs.face_characters(name))} }}"
        for family, weight, style, name in glyphs.FACES
    )


def _ranges(codes: frozenset[int]) -> str:
    starts = sorted(code for code in codes if code - 1 not in codes)
    ends = sorted(code for code in codes if code + 1 not in codes)
    return ",".join(f"U+{start:X}-{end:X}" for start, end in zip(starts, ends, strict=True))


def _finished(draft: bytes, results_sha256: str | None) -> bytes:
    import pikepdf

    out = io.BytesIO()
    with pikepdf.open(io.BytesIO(draft)) as pdf:
        for item in pdf.objects:
            if not isinstance(item, pikepdf.Stream):
                continue
            if item.get("/Type") == "/EmbeddedFile":
                raise ReportError("A template attaches a file, which a submitted PDF may not hold.")
            # PDF/A forbids it, and WeasyPrint leaves it on an image's mask.
            if "/Interpolate" in item:
                del item["/Interpolate"]
        pdf.Root.PageMode = pikepdf.Name.UseOutlines
        if results_sha256:
            with pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False) as xmp:
                xmp[stamp.XMP_KEY] = stamp.XMP_PREFIX + results_sha256
        pdf.save(out, linearize=True, deterministic_id=True)
    return out.getvalue()

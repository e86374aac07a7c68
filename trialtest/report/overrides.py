"""A sponsor's own templates and logo."""

import base64
import io
from collections.abc import Collection
from html import escape
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

from trialtest.errors import suggest
from trialtest.protocol.document import ReportOptions
from trialtest.report.errors import ReportError

MAX_BYTES = 5_000_000
MAX_PIXELS = 25_000_000
SUFFIXES = (".html", ".css")


def built_in() -> dict[str, str]:
    return {
        file.name: file.read_text(encoding="utf-8")
        for file in files("trialtest.templates").iterdir()
        if file.name.endswith(SUFFIXES)
    }


def is_template(name: str) -> bool:
    """Whether a sponsor's file is a template or a style sheet, as opposed to the logo."""
    return name.lower().endswith(SUFFIXES)


def _checked(path: Path, key: str) -> Path:
    if not path.is_file():
        raise ReportError(f"{key}: there is no file {path}. Paths are relative to the protocol.")
    if path.stat().st_size > MAX_BYTES:
        raise ReportError(f"{key}: {path} is over {MAX_BYTES // 10**6} MB. Use a smaller file.")
    return path


def template_files(options: ReportOptions, folder: Path) -> list[Path]:
    """The folder's own HTML and CSS files. A template can include these and no others."""
    if options.templates is None:
        return []
    home = folder / options.templates
    if not home.is_dir():
        raise ReportError(
            f"report.templates: there is no folder {home}. Paths are relative to the protocol."
        )
    found = sorted(
        path for path in home.iterdir() if is_template(path.name) and not path.name.startswith(".")
    )
    for path in found:
        if path.is_symlink():
            raise ReportError(f"report.templates: {path} is a link. Put the file itself there.")
    if not found:
        raise ReportError(f"report.templates: {home} holds no .html or .css file.")
    return [_checked(path, "report.templates") for path in found]


def logo_file(options: ReportOptions, folder: Path) -> Path | None:
    return None if options.logo is None else _checked(folder / options.logo, "report.logo")


def override_files(options: ReportOptions, folder: Path) -> list[Path]:
    """Every file that the report reads beside the package's own."""
    logo = logo_file(options, folder)
    return template_files(options, folder) + ([logo] if logo else [])


def templates(options: ReportOptions, folder: Path) -> dict[str, str]:
    """The sponsor's templates, by name."""
    sources = {}
    paths = template_files(options, folder)
    for path in paths:
        try:
            sources[path.name] = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise ReportError(f"report.templates: {path} is not UTF-8. Save it as such.") from error
    # A misspelt name would otherwise leave the built-in template in place without a word.
    known = built_in()
    for path in paths:
        if path.name == "frame.html":
            raise ReportError(
                f"report.templates: {path} holds the marks of every page, and cannot be replaced. "
                "Remove it, and change base.html or custom.css."
            )
        if path.name not in known and not any(path.name in text for text in sources.values()):
            raise ReportError(
                f"report.templates: {path} replaces no built-in template, and none of yours "
                f"includes it. {suggest(path.name, sorted(known))}"
            )
    return sources


def render_notice(template_names: Collection[str]) -> str:
    """The last paragraph of the audit page. It is no template, so that none can replace it."""
    if not template_names:
        return ""
    return (
        '<p class="status warning" style="display: block !important"><b>The sponsor’s own '
        f"templates or style sheets were used: {escape(', '.join(template_names))}.</b> They can "
        "change any word or number of this report, and the lock does not cover them.</p>"
    )


def logo(options: ReportOptions, folder: Path) -> str | None:
    """The logo as a data: URL."""
    from PIL import Image

    if (path := logo_file(options, folder)) is None:
        return None
    content = path.read_bytes()
    try:
        if path.suffix.lower() == ".svg":
            if ElementTree.fromstring(content).tag != "{http://www.w3.org/2000/svg}svg":
                raise ValueError("no SVG")
            return data_url(content, "image/svg+xml")
        image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG"])
        if image.width * image.height > MAX_PIXELS:
            raise ValueError("too many pixels")
        # Saved afresh: that drops the author's metadata, and CMYK, which this PDF/A cannot hold.
        plain = image.convert("RGBA")
        plain.thumbnail((1500, 1500))
        plain.save(png := io.BytesIO(), "PNG", icc_profile=None)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ReportError(
            f"report.logo: {path} is not a PNG, JPEG or SVG image of at most "
            f"{MAX_PIXELS // 10**6} million pixels. Export it again as one."
        ) from error
    return data_url(png.getvalue(), "image/png")


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"

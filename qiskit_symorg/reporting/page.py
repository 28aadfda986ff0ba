"""One self-contained HTML page from a verdict and sections."""

from __future__ import annotations

import base64
import io
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from qiskit_symorg.core.errors import InputError, RunError, checked_path
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.text import Numbers, value_and_interval

if TYPE_CHECKING:
    from jinja2 import Template
    from matplotlib.figure import Figure

_MEDIA_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "csv": "text/csv"}
_LARGEST_COPY = 2 * 10**6
"""Bytes. The numbers of thousands of sectors would make the page too heavy to open or send."""


@dataclass(frozen=True)
class Section:
    """A figure, a table, or a list of remarks, which is left out if empty.

    `name` is also that of its PDF and CSV files. The CSV holds `numbers`, or else the table.
    """

    name: str
    heading: str
    content: Figure | Numbers | Sequence[str]
    caption: str = ""
    numbers: Numbers | None = None


@dataclass(frozen=True)
class Headline:
    """A number shown large at the top of the page, unless it is `None`."""

    label: str
    value: Estimate | float | str | None
    remark: str = ""


def with_backend(subject: str, provenance: Mapping[str, Any]) -> str:
    """One line on what was measured, and where."""
    backend, tiles = provenance.get("backend"), provenance.get("tiles")
    where = backend and backend + " (simulated)" * bool(provenance.get("simulated"))
    return " · ".join(filter(None, [subject, where, tiles and f"the mean of {tiles} tiles"]))


def _provenance_section(provenance: Mapping[str, Any]) -> Section:
    rows = [
        (key.replace("_", " ").capitalize(), str(value) if type(value) is int else value)
        for key, value in provenance.items()
        if value not in (None, "", [], ())
    ]
    return Section("provenance", "What was run where", Numbers(("Item", "Value"), rows) if rows else ())


def write_page(
    path: str | Path,
    title: str,
    verdict: str,
    sections: Sequence[Section],
    *,
    subject: str = "",
    headlines: Sequence[Headline] = (),
    explanation: str = "",
    notes: Sequence[str] = (),
    provenance: Mapping[str, Any] | None = None,
) -> Path:
    """Write the page, and its figures (PDF) and numbers (CSV) into `<name>_files/` beside it.

    The page holds copies of all but the largest, so it can be passed around alone. No text is read as markup.
    """
    path = checked_path("path", path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"path must name an .html file, such as report.html, but is {str(path)!r}.")
    folder = path.with_name(f"{path.stem}_files")
    sections = [*sections, Section("notes", "Notes", notes), _provenance_section(provenance or {})]
    parts = [_part(section) for section in sections if section.content]
    page = _template().render(
        title=title,
        subtitle=with_backend(subject, provenance or {}),
        verdict=verdict,
        headlines=[headline for headline in headlines if headline.value is not None],
        explanation=explanation,
        parts=parts,
        folder=folder.name,
        largest_copy=_LARGEST_COPY,
        version=version("qiskit-symorg"),
    )
    files = {
        folder / f"{part['section'].name}.{suffix}": content
        for part in parts
        for suffix, content in part["files"].items()
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _replace_together(files | {path: page.encode(errors="replace")})
    except OSError as error:
        raise RunError(f"The report could not be written to {path}: {error.strerror}.") from error
    return path


@cache
def _template() -> Template:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(value_and_interval=value_and_interval, data_url=_data_url)
    return environment.get_template("page.html.jinja")


def _replace_together(files: Mapping[Path, bytes]) -> None:
    """Replace no file until all the new ones are on disk, so that a full disk leaves the old report whole."""
    drafts = {path: path.with_name(f".{uuid4().hex}.partial") for path in files}
    try:
        for path, draft in drafts.items():
            with draft.open("wb") as file:
                file.write(files[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _part(section: Section) -> dict[str, Any]:
    files, image, numbers = {}, None, section.numbers
    if isinstance(section.content, Numbers):
        numbers = numbers or section.content
    elif not isinstance(section.content, Sequence):
        image, files["pdf"] = _drawn(section.content)
    if numbers is not None:
        files["csv"] = numbers.to_csv().encode(errors="replace")
    return {"section": section, "image": image, "files": files}


def _drawn(figure: Figure) -> tuple[bytes, bytes]:
    """The figure as SVG and as PDF, the same bytes each time."""
    import matplotlib

    svg, pdf = io.BytesIO(), io.BytesIO()
    settings: Any = {
        "svg.fonttype": "none",  # The browser sets the SVG's text, in any script.
        "svg.hashsalt": "symorg",
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        # A figure that keeps its layout engine is drawn twice for each file.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
        figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    return svg.getvalue(), pdf.getvalue()


def _data_url(content: bytes, suffix: str) -> str:
    return f"data:{_MEDIA_TYPES[suffix]};base64,{base64.b64encode(content).decode()}"

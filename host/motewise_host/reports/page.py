"""One self-contained HTML page, from facts, text, tables and figures. All text is escaped."""

import base64
import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from motewise_host.reports import figures
from motewise_host.text import terminal, writing


def _harmless(value: object) -> object:
    return value if hasattr(value, "__html__") else terminal.harmless(value)


_FOLDER = files("motewise_host.reports") / "templates"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("motewise_host.reports"),
    autoescape=True,
    finalize=_harmless,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Swatch:
    """A table cell with a dot in a class's colour, then `text` (by default the class's id)."""

    class_id: int
    text: str = ""

    @property
    def colour(self) -> str:
        return figures.class_colour(self.class_id)


class Page:
    def __init__(self, title: str, summary: str = "") -> None:
        self.title = title
        self.summary = summary
        self._sections: list[dict[str, Any]] = []
        self._style = self._script_hash = ""
        self.section("")

    def section(self, heading: str, text: str = "") -> None:
        """Start a section; what is added from here on goes into it."""
        self._sections.append({"heading": heading, "blocks": []})
        if text:
            self.text(text)

    def text(self, text: str, warning: bool = False) -> None:
        self._add("text", text=text, warning=warning)

    def facts(self, facts: Mapping[str, object]) -> None:
        """A row of headline figures, by label."""
        self._add("facts", facts=facts)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
        """Cells are shown as given. The first `left` columns are flush left, the rest right."""
        self._add("table", header=header, rows=list(rows), left=left)

    @contextmanager
    def figure(
        self, description: str, size: tuple[float, float] = (9, 5), caption: str = ""
    ) -> Iterator[Figure]:
        """A matplotlib figure to draw on, `size` in inches; `description` is its alt text.

        It is embedded as SVG, so pass `rasterized=True` for thousands of marks.
        """
        picture = io.BytesIO()
        with figures.new_figure(size) as figure:
            yield figure
            figures.save(figure, picture, "svg")
        svg = base64.b64encode(picture.getvalue()).decode()
        self._add("figure", svg=svg, description=description, caption=caption)

    def part(self, template: str, **content: object) -> None:
        """A block with a template of its own, which knows the content as `block`."""
        self._add("part", template=f"{template}.html", **content)

    def program(self, name: str, **content: object) -> None:
        """A part with a style sheet and a script of that name: the only script that may run."""
        script = (_FOLDER / f"{name}.js").read_text("utf-8")
        self._style = (_FOLDER / f"{name}.css").read_text("utf-8")
        self._script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        self.part(name, script=script, **content)

    def html(self) -> str:
        return _TEMPLATES.get_template("page.html").render(
            title=self.title,
            summary=self.summary,
            sections=[section for section in self._sections if section["blocks"]],
            style=self._style,
            script_hash=self._script_hash,
            version=version("motewise"),
        )

    def write(self, path: Path) -> None:
        with writing.output_file(path, "wb") as file:
            file.write(self.html().encode(errors="backslashreplace"))

    def _add(self, kind: str, **content: object) -> None:
        self._sections[-1]["blocks"].append({"kind": kind, **content})

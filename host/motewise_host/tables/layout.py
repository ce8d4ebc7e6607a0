"""How a file is laid out: its separator, its header, and what each column holds.

A column's kind is that of most of its cells. The data begins at the first row that looks like
the rest, and the header is the row of words above it that best fits the table's width.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from motewise_host.tables import cells
from motewise_host.tables.blocks import MAX_LINE, Block
from motewise_host.tables.cells import MISSING, NUMBER, TEXT, TIME
from motewise_host.tables.source import Format
from motewise_sim.errors import InputError

SPACES = " "
SEPARATORS = ("\t", ";", ",", "|", SPACES)
MAX_COLUMNS = 2048
HEAD_LINES = 200
MAX_HEAD_LINE = 2**16
SAMPLE_CELLS = 3000
# Not #N/A and its like, which a spreadsheet writes for a value.
COMMENT = r"^\s*(```|#($|[^A-Z]|[A-Z][^A-Z/]|[A-Z]+ ))"
TOTALS = r"(?i)^\s*(grand |sub)?(totals?|sum|average|mean):?\s*$"
_UNIT = re.compile(
    r"[\[(].*[\])]|\D*[°%]\D*|\w{1,4}/\w{1,3}(\^?\d)?|deg.*|[mkhµu]?([acfghjklmsvw]|pa|bar|hz|wh)"
    r"|lx|lux|pp[mb]|db[am]?|rh|rpm|psi|mph|celsius|percent|volts?|counts?|units?|avg|smp|rn|ts"
    r"|yr|mo|dy|hr|mn",
    re.IGNORECASE,
)

csv.field_size_limit(MAX_LINE)


@dataclass
class Layout:
    path: Path
    separator: str
    width: int
    kinds: list[str]  # see cells.kind
    sample: list[list[str]]  # data rows from all over the first block, `width` cells each
    header: list[str] = field(default_factory=list)  # as in the file; empty if it has none
    names: list[str] = field(default_factory=list)  # one per column
    named: bool = False  # by a header or --columns
    lines_above: int = 0
    has_comments: bool = True  # false if # begins the data's own first cells
    decimal: str | None = None  # the mark that --decimal gives
    notes: list[str] = field(default_factory=list)

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.sample]

    def numbers(self, index: int) -> list[float]:
        unit, mark = self.unit(index), self.mark(index) or "."
        values = (cells.number(cell.removesuffix(unit), mark) for cell in self.column(index))
        return [value for value in values if value is not None and value == value]

    def mark(self, index: int) -> str | None:
        """A column's own cells settle its decimal mark; failing that, the other columns' do."""
        return self.decimal or cells.decimal_mark(self._leads[index] or self._common_lead)

    @cached_property
    def _leads(self) -> list[int]:
        return [cells.lead(set(self.column(i)), self.unit(i)) for i in range(self.width)]

    @cached_property
    def _common_lead(self) -> int:
        return sum(lead for i, lead in enumerate(self._leads) if self.is_number(i))

    def is_number(self, index: int) -> bool:
        return self.kinds[index].startswith(NUMBER)

    def unit(self, index: int) -> str:
        """What follows the number in this column's cells, as in `21.5 °C`."""
        return self.kinds[index].partition(" ")[2]


def single_spaced(line: str, width: int = 0) -> str:
    """Aligned columns with one space between; two in a row stay if they mark an empty cell."""
    if "  " not in line and "\t" not in line and line[:1] != " " != line[-1:]:
        return line
    words = line.split()
    if len(words) < width and line.count(" ") == width - 1 and line[:1] != " ":
        return line
    return " ".join(words)


def records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the index of its first line. An empty line is a row of no cells."""
    if separator == SPACES:
        lines = [single_spaced(line) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 0
    for row in reader:
        yield line, [cell.strip() for cell in row]
        line = reader.line_num


def find_layout(
    path: Path,
    first: Block,
    options: Format,
    header: list[str] | None = None,
    allow_empty: bool = False,
) -> Layout:
    """The layout of a file, from its first block. `header` is given if that has rows alone."""
    text = first.text
    head = text[: HEAD_LINES * MAX_HEAD_LINE].split("\n", HEAD_LINES)[:HEAD_LINES]
    if not text or text.isspace():
        raise InputError(f"{path} is empty")
    if re.match(r"\s*[{<]", text) and not first.separator:
        raise InputError(f"{path} looks like XML, HTML or broken JSON, not a table")
    if max(map(len, head)) >= MAX_HEAD_LINE:
        raise InputError(f"{path} has a line of more than {MAX_HEAD_LINE:,} characters")
    given = first.separator or (options.separator and _separator(options.separator))
    separators = [given] if given else [s for s in SEPARATORS if s in " ".join(head) + " "]
    if header:
        layout = Layout(path, ",", len(header), [], [], header, has_comments=False)
        layout.sample = _data_rows(layout, [row for _, row in records(head, ",")])
    else:
        layout = max((_fit(path, head, separator) for separator in separators), key=_merit)
    if not layout.sample:
        if allow_empty:
            return layout
        raise InputError(f"{path} has no data rows")
    pairs = layout.width == 1 and all(re.fullmatch(r"-?\d+,\d+", c) for c in layout.column(0))
    if pairs and not given and options.decimal != "comma":
        raise InputError(
            f"{path}: {layout.sample[0][0]!r} could be one number or two;"
            " give --decimal comma or --separator ,"
        )
    if layout.width > MAX_COLUMNS:
        raise InputError(f"{path} has {layout.width:,} columns; the limit is {MAX_COLUMNS:,}")
    _widen_sample(layout, text, sum(len(line) + 1 for line in head))
    _name_columns(layout, options.columns)
    layout.decimal = {"point": ".", "comma": ","}.get(options.decimal or "")
    return layout


def _separator(option: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": SPACES}.get(option.lower(), option)
    if len(separator) != 1 or separator in '"\r\n\0' or not separator.isascii():
        raise InputError(f"--separator takes one ASCII character, tab or space, not {option!r}")
    return separator


def _merit(layout: Layout) -> tuple[bool, float, bool]:
    """A header over several columns counts most, then the share of cells that hold values."""
    kinds = [cells.kind(cell) for row in layout.sample[:20] for cell in row if cell]
    values = sum(kind != TEXT for kind in kinds) / max(len(kinds), 1)
    has_values = any(kind not in (TEXT, MISSING) for kind in layout.kinds)
    worded = any(map(str.isalpha, "".join(layout.header)))
    fits = len(layout.header) == layout.width and has_values and worded
    if layout.width == 1 and fits and set(layout.header[0]) & set(SEPARATORS[:-1]):
        return False, values / 2, False  # a row of several cells, more likely than one name
    return fits and layout.width > 1, round(values, 1), fits


def _fit(path: Path, head: list[str], separator: str) -> Layout:
    rows = list(records(head, separator))
    filled = [row for _, row in rows if any(row)]
    body = [row for row in filled if not re.match(COMMENT, row[0])]
    has_comments = not any(_is_hash_named(row) for row in filled[-3:]) or len(body) > 1
    body = body if has_comments else filled
    # The lower half is data even under a long preamble.
    body = body[len(body) // 2 :] if len(body) > 20 else body[len(body) > 1 :]
    if not body:
        return Layout(path, separator, 1, [MISSING], [])
    valued = [row for row in body if any(map(cells.is_value, row))] or body
    widths = Counter(len(row) for row in valued)
    width = max(widths, key=lambda width: (widths[width], width))
    sample = _padded([row for row in valued if len(row) == width], width)
    layout = Layout(path, separator, width, _kinds(sample), [], has_comments=has_comments)

    start = _split_off_header(layout, [row for _, row in rows])
    while width == 1 and start and head[rows[start - 1][0]] == '""':  # a gap, as CSV writes it
        start -= 1
    layout.lines_above = rows[start][0] if start < len(rows) else len(head)
    layout.width = max(width, len(layout.header)) if separator != SPACES else width
    layout.sample = _data_rows(layout, [row for _, row in rows[start:]])
    return layout


def _is_hash_named(row: list[str]) -> bool:
    return bool(re.fullmatch(r"#\w+", row[0])) and any(cells.kind(c) == NUMBER for c in row)


def _padded(rows: list[list[str]], width: int) -> list[list[str]]:
    return [(row + [""] * width)[:width] for row in rows]


def _data_rows(layout: Layout, rows: list[list[str]]) -> list[list[str]]:
    rows = [row for row in rows if any(row) and row != layout.header]
    rows = [row for row in rows if not re.match(TOTALS, row[0])]
    if layout.has_comments:
        rows = [row for row in rows if not re.match(COMMENT, row[0])]
    return _padded(rows, layout.width)


def _kinds(rows: list[list[str]]) -> list[str]:
    found = []
    for column in zip(*rows, strict=True):
        counts = Counter(kind for kind in map(cells.kind, column) if kind != MISSING)
        # Stray words are no reason to pass over a column: they are for the user to hear about.
        counts[NUMBER] *= 3
        found.append(max(+counts, key=counts.__getitem__, default=MISSING))
    return found


def _split_off_header(layout: Layout, rows: list[list[str]]) -> int:
    """Set `layout.header`, and return the index of the first row of data."""
    valued = {i: kind for i, kind in enumerate(layout.kinds) if kind not in (TEXT, MISSING)}

    def matches(row: list[str]) -> int:
        return sum(i < len(row) and cells.kind(row[i]) == kind for i, kind in valued.items())

    def is_data(row: list[str]) -> bool:
        if not any(row) or (layout.has_comments and re.match(COMMENT, row[0])):
            return False
        words = any(i < len(row) and cells.kind(row[i]) == TEXT for i in valued)
        return not words and 2 * matches(row) > len(valued) and 2 * len(row) > layout.width

    def is_header(row: list[str]) -> bool:
        words = sum(cells.kind(cell) not in (NUMBER, TIME, MISSING) for cell in row)
        # Names may be numbers (wavelengths, depths) if a word stands over the column of times.
        over_times = len(row) == layout.width and any(
            kind == TIME and cells.kind(row[i]) == TEXT for i, kind in valued.items()
        )
        enough = 2 * words > layout.width or (words > 0 and len(row) == layout.width)
        return over_times or (enough and not matches(row))

    if not valued:
        first = next(i for i, row in enumerate(rows) if any(row))
        layout.header = _header_cells(rows[first], layout.separator)
        return first + 1
    if _counts_columns(rows):
        layout.header = rows[0]
        if rows[0][0]:
            layout.notes.append(
                f"The first row of {layout.path} counts its columns, so it is taken for a header."
            )
        return 1
    first = next((i for i, row in enumerate(rows) if is_data(row)), len(rows))
    above = {i: _header_cells(row, layout.separator) for i, row in enumerate(rows[:first])}
    candidates = [i for i, row in above.items() if is_header(row)]
    if not candidates:
        whole = [i for i in above if len(rows[i]) == layout.width]
        partial = [i for i in whole if matches(rows[i]) or _has_only_gaps(rows[i])]
        return min(partial, default=first)

    def misfit(i: int) -> tuple[int, int, int]:
        # Of rows that fit equally well, one that empty lines part from the data is a title.
        gaps = sum(not any(row) or bool(re.match(COMMENT, row[0])) for row in rows[i:first])
        gaps += 2 * (rows[i][0][:1] == "#" and _is_units(rows[i], list(valued)))
        # So is the upper of two between spaces, where any sentence is a row.
        prose = layout.separator == SPACES and layout.width > 1
        lower = i if prose and not _is_units(rows[i], list(valued)) else 0
        return abs(len(set(above[i]) - {""}) - layout.width), gaps, -lower

    at = min(candidates, key=misfit)
    if layout.separator == SPACES:
        parted = not any(rows[at + 1] if at + 1 < len(rows) else "")
        if layout.width == 1 and not parted:
            above[at] = [" ".join(above[at])]
        if abs(len(above[at]) - layout.width) > (not parted):
            return first
    layout.header = above[at]
    at += 1
    while at < first and not matches(rows[at]) and _is_units(rows[at], list(valued)):
        at += 1
    return at


def _has_only_gaps(row: list[str]) -> bool:
    """Such as `nan,nan`, but no empty row and no ruled line."""
    return all(cells.kind(cell) == MISSING for cell in row) and any(map(str.isalpha, "".join(row)))


def _counts_columns(rows: list[list[str]]) -> bool:
    """Whether the first row is 0,1,2 over fractions, as a data frame without names is saved."""
    names = rows[0][rows[0][:1] == [""] :]
    counts = len(names) > 1 and names == [str(i) for i in range(len(names))]
    return counts and len(rows) > 1 and all("." in cell for cell in rows[1][-len(names) :])


def _header_cells(row: list[str], separator: str) -> list[str]:
    row = [row[0].lstrip("#% \ufeff"), *row[1:]] if row else row
    if separator == SPACES:
        return re.findall(r"\S+(?: [\[(][^\])]*[\])])?", " ".join(row))
    return row


def _is_units(row: list[str], valued: list[int]) -> bool:
    """Whether a row under the header gives units or draws a line, and is no faulty reading."""
    if all(re.fullmatch(r"[-=:]*", cell) for cell in row):
        return True
    under = [row[i] for i in valued if i < len(row) and cells.kind(row[i]) != MISSING]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in under) > len(under)


def _widen_sample(layout: Layout, text: str, start: int) -> None:
    """Add rows from evenly spaced places in `text[start:]`, and judge the kinds on them all."""
    wanted = max(SAMPLE_CELLS // layout.width, 20)
    del layout.sample[wanted:]
    ends = {text.find("\n", start + (len(text) - start) * i // wanted) for i in range(wanted)}
    lines = [text[end + 1 : text.find("\n", end + 1)] for end in sorted(ends - {-1})]
    lines = [line for line in lines if line.count('"') % 2 == 0 and len(line) < MAX_LINE]
    rows = [row for _, row in records(lines, layout.separator)]
    layout.sample += _data_rows(layout, [row for row in rows if 2 * len(row) > layout.width])
    layout.kinds = _kinds(layout.sample)


def _name_columns(layout: Layout, columns: str | None) -> None:
    used = 1 + max((i for row in layout.sample for i, cell in enumerate(row) if cell), default=0)
    names = list(layout.header)
    while names and not names[-1]:
        names.pop()
    if columns:
        names = [name.strip() for name in columns.split(",")]
        if layout.header and _same_names(names, layout.header):
            names = list(layout.header)
        elif not used <= len(names) <= layout.width:
            raise InputError(f"--columns gives {len(names)} names, but {layout.path} has {used}")
    elif len(names) == used - 1 and layout.kinds[:2] == [TIME, TIME]:
        names.insert(0, "date")
    elif 0 < len(names) == used - 1 and layout.column(0)[:2] == ["1", "2"]:
        names.insert(0, "row")  # R writes no name over its row names
    elif 0 < len(layout.header) < used or (names and len(names) < used - 1):
        layout.notes.append(
            f"Warning: {layout.path} has {len(names)} names over {used} columns. They are taken"
            " from the left, so the last may be misplaced; --columns names them afresh."
        )
    layout.named = bool(names)
    names += [""] * (layout.width - len(names))
    seen: Counter[str] = Counter()
    for i, name in enumerate(names[: layout.width]):
        seen[key := name.casefold()] += 1
        layout.names.append(
            f"{name}_{seen[key]}" if name and seen[key] > 1 else name or f"column{i + 1}"
        )


def _same_names(names: list[str], header: list[str]) -> bool:
    return sorted(map(str.casefold, names)) == sorted(map(str.casefold, filter(None, header)))

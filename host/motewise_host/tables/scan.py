"""One file's rows, parsed by DuckDB a block at a time.

DuckDB casts the plain numbers. The few cells that it cannot (`n/a`, `1 234,5`, a stray word) are
fetched again as text and go through `cells`, which gives a value or names the line.
"""

import csv
import itertools
import math
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import duckdb
import numpy as np
from numpy.typing import NDArray

from motewise_host.tables import cells, columns, records
from motewise_host.tables.blocks import MAX_LINE, Block, read_blocks
from motewise_host.tables.layout import COMMENT, SPACES, TOTALS, find_layout, single_spaced
from motewise_host.tables.roles import choose_roles
from motewise_host.tables.source import Format
from motewise_host.tables.time_parts import literal
from motewise_host.tables.times import Fetch, TimeReader
from motewise_host.text.wording import counted
from motewise_sim.errors import InputError, JobError

_DATA, _NOT_DATA, _EMPTY, _TOTALS, _TOO_LONG = range(5)
_SPARE_COLUMNS = 3  # read past the width, to notice rows that have too many cells


@cache
def _database() -> duckdb.DuckDBPyConnection:
    # One thread: a block is one unit of work, and each thread reserves much address space.
    threads = {"threads": 1, "async_threads": 0}
    database = duckdb.connect(config={"autoinstall_known_extensions": False, **threads})
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


@dataclass
class Rows:
    values: NDArray[np.float64]
    motes: list[str]
    sensors: list[str]
    share_read: float


class Scan:
    """Opening reads the layout and chooses the columns; iterating reads the rows, once."""

    def __init__(
        self,
        path: Path,
        options: Format,
        features: list[str] | None,
        motes: bool = False,
        times: bool = False,
        guess: list[str] | None = None,
    ) -> None:
        self.path = path
        notes: list[str] = []
        self._blocks = read_blocks(path, options.encoding, notes)
        self._first, header = next(self._blocks, Block("", 1, 1)), None
        if parse := not (options.separator or options.columns) and records.parser_for(
            self._first.text
        ):
            blocks = itertools.chain([self._first], self._blocks)
            header, (self._first, *rest) = records.as_table(path, blocks, parse, notes)
            self._blocks = iter(rest)
        self.layout = layout = find_layout(path, self._first, options, header)
        layout.notes += notes
        self.is_converted = bool(self._first.separator)
        self.roles = roles = choose_roles(layout, options, features, guess)
        self.names = [layout.names[i] for i in roles.features]
        self.notes = layout.notes
        long_form = roles.sensor is not None
        self.mote = roles.mote if motes or long_form else None
        self.time = None
        if roles.time and (times or long_form):
            self.time = TimeReader(layout, roles.time, options.time_format)
        self.words: dict[str, str] = {}  # long form: the first fault in each sensor's values
        self._empty_rows = 0
        self._marks = [layout.mark(i) for i in roles.features]
        self._codes = [_missing_codes(options.missing, name) for name in self.names]

    def __iter__(self) -> Iterator[Rows]:
        above = self.layout.lines_above
        body = self._first.text.split("\n", above)[-1]
        first = Block(body, above + 1, self._first.share_read)
        with tempfile.TemporaryDirectory(prefix="motewise-") as folder:
            for block in itertools.chain([first], self._blocks):
                try:
                    yield self._parse(self._single_spaced(block), Path(folder, "block.csv"))
                except duckdb.OutOfMemoryException:
                    raise MemoryError from None
                except duckdb.IOException as error:
                    raise JobError(f"cannot read {self.path}: {error}") from None
                except duckdb.InvalidInputException as error:
                    cause = str(error).splitlines()[0].partition(": ")[2]
                    raise InputError(f"cannot read {self.path}: {cause}") from None
        if self._empty_rows:
            self.notes.append(
                f"Left out {counted(self._empty_rows, 'row')} of {self.path} with only empty cells."
            )

    def _single_spaced(self, block: Block) -> Block:
        text = block.text
        if self.layout.separator != SPACES or not (
            text[:1] == " " or "\t" in text or "  " in text or "\n " in text
        ):
            return block
        lines = (single_spaced(line, self.layout.width) for line in text.split("\n"))
        return Block("\n".join(lines), block.first_line, block.share_read)

    def _parse(self, block: Block, scratch: Path) -> Rows:
        fetch = self._open(block, scratch)
        numbers = [self._number(n) for n in range(len(self.names))]
        labels = [f"coalesce(c{i}, '')" for i in (self.mote, self.roles.sensor) if i is not None]
        times = self.time.expressions() if self.time else []
        status, *fetched = fetch([self._status(), *numbers, *labels, *times])
        self._check_rows(block, status)
        data = status == _DATA

        values = np.stack(fetched[: len(numbers)], axis=1)
        texts = fetched[len(numbers) : len(numbers) + len(labels)]
        sensors = texts[-1] if self.roles.sensor is not None else None
        values[~data] = np.nan
        self._settle_odd_cells(block, fetch, values, sensors)
        for n, (codes, _) in enumerate(self._codes):
            if codes:
                values[np.isin(values[:, n], codes), n] = np.nan
        keep = slice(None) if data.all() else data
        if self.time and (fault := self.time.take(fetched[-len(times) :], data, values, fetch)):
            self._refuse(block, *fault)
        return Rows(
            values[keep],
            texts[0][keep].tolist() if self.mote is not None else [],
            sensors[keep].tolist() if sensors is not None else [],
            block.share_read,
        )

    def _open(self, block: Block, scratch: Path) -> Fetch:
        scratch.write_bytes(block.text.encode(errors="backslashreplace"))
        types = ", ".join(f"c{i}: 'VARCHAR'" for i in range(self.layout.width + _SPARE_COLUMNS))
        source = f"""read_csv({literal(str(scratch))}, columns = {{{types}}}, auto_detect = false,
            header = false, delim = {literal(self.layout.separator)}, quote = '"', escape = '"',
            new_line = '\\n', null_padding = true, strict_mode = false,
            parallel = false, max_line_size = {MAX_LINE}, buffer_size = {2 * MAX_LINE})"""

        def fetch(expressions: list[str]) -> list[NDArray[Any]]:
            select = ", ".join(f"{e} AS e{n}" for n, e in enumerate(expressions))
            try:
                result = _database().execute(f"SELECT {select} FROM {source}").fetchnumpy()
            except RuntimeError as error:
                if "interrupted" in str(error):
                    raise KeyboardInterrupt from None  # DuckDB swallows the real one
                raise
            return [np.asarray(column) for column in result.values()]

        return fetch

    def _cell(self, n: int) -> str:
        index = self.roles.features[n]
        unit = self.layout.unit(index)
        return f"replace(c{index}, {literal(unit)}, '')" if unit else f"c{index}"

    def _number(self, n: int) -> str:
        """Feature `n`: NaN for an empty cell, infinity for one that needs a closer look."""
        cell = text = self._cell(n)
        if self._marks[n] == ",":
            text = f"replace(replace({cell}, '.', '?'), ',', '.')"
        odd = f"CASE WHEN {cell} IS NULL THEN 'nan'::DOUBLE ELSE 'inf'::DOUBLE END"
        return f"coalesce(try_cast({text} AS DOUBLE), {odd})"

    def _status(self) -> str:
        layout = self.layout
        every = ", ".join(f"c{i}" for i in range(layout.width + _SPARE_COLUMNS))
        spare = ", ".join(f"c{layout.width + i}" for i in range(_SPARE_COLUMNS))
        again = [
            f"trim(c{i}) = {literal(name)}" for i, name in enumerate(layout.header[:2]) if name
        ]
        comment = f"regexp_matches(c0, {literal(COMMENT)})" if layout.has_comments else "false"
        blank = literal(" \t\u00a0")
        # CSV writers put "" for a gap in a lone column, so that it is not an empty line.
        empty = _DATA if layout.width == 1 else _EMPTY
        return f"""(CASE
            WHEN coalesce({spare}) IS NULL AND c0 >= '-' AND c0 < ':' THEN {_DATA}
            WHEN coalesce({every}) IS NULL THEN {empty}
            WHEN {comment} OR trim(concat({every}), {blank}) = '' THEN {_NOT_DATA}
            WHEN {" AND ".join(again) or "false"} THEN {_NOT_DATA}
            WHEN trim(concat({spare})) != '' THEN {_TOO_LONG}
            WHEN regexp_matches(c0, {literal(TOTALS)}) THEN {_TOTALS}
            ELSE {_DATA} END)::TINYINT"""

    def _check_rows(self, block: Block, status: NDArray[np.int8]) -> None:
        if '"' in block.text and len(status) != block.text.count("\n"):
            self._line_of(block, -1)  # a quote that is never closed would swallow rows
        if _TOO_LONG in status:
            self._refuse(
                block,
                int(np.argmax(status == _TOO_LONG)),
                f"more cells than the table's {self.layout.width} columns",
            )
        self._empty_rows += int((status == _EMPTY).sum())
        if _TOTALS in status:
            line = self._line_of(block, int(np.argmax(status == _TOTALS)))
            self.notes.append(f"Left out the row of totals in {self.path}, line {line}.")

    def _settle_odd_cells(
        self, block: Block, fetch: Fetch, values: NDArray[np.float64], sensors: NDArray[Any] | None
    ) -> None:
        odd = np.isinf(values)
        if not odd.any():
            return
        features = np.flatnonzero(odd.any(axis=0)).tolist()
        wanted = [
            f"CASE WHEN isinf({self._number(n)}) THEN c{self.roles.features[n]} END"
            for n in features
        ]
        for n, column in zip(features, fetch(wanted), strict=True):
            rows = np.flatnonzero(odd[:, n])
            texts = column[rows].tolist()
            distinct, unit = set(texts), self.layout.unit(self.roles.features[n])
            mark = self._marks[n] or cells.decimal_mark(cells.lead(distinct, unit))
            meaning = {text: self._meaning(n, text, mark) for text in distinct}
            values[rows, n] = [meaning[text] for text in texts]  # None becomes NaN
            for row, text in zip(rows.tolist(), texts, strict=True):
                if meaning[text] is not None or (
                    sensors is not None and sensors[row] in self.words
                ):
                    continue
                fault = f"{self._place(block, row)}: {self._fault(n, text, mark)}"
                if sensors is None:
                    raise InputError(fault)
                self.words[sensors[row]] = fault

    def _meaning(self, n: int, text: str, mark: str | None) -> float | None:
        text = cells.without_unit(text, self.layout.unit(self.roles.features[n]))
        if text.strip().casefold() in self._codes[n][1]:
            return math.nan
        return None if mark is None and "," in text else cells.number(text, mark or ".")

    def _fault(self, n: int, text: str, mark: str | None) -> str:
        cell = f"{text.strip()[:40]!r} in {self.names[n]}"
        if cells.number(text, ".") is None and cells.number(text, ",") is None:
            return f"{cell} is not a number (if it stands for no value, name it with --missing)"
        if mark is None:
            return f"{cell} could hold a decimal comma or thousands; give --decimal comma or point"
        return f"{cell} does not have the decimal mark {mark!r} of the other numbers"

    def _refuse(self, block: Block, row: int, cause: str) -> NoReturn:
        raise InputError(f"{self._place(block, row)}: {cause}")

    def _place(self, block: Block, row: int) -> str:
        return f"{self.path}, line {self._line_of(block, row)}"

    def _line_of(self, block: Block, row: int) -> int:
        """The file's line for one of DuckDB's rows, which pass over empty lines."""
        lines = (match[0] for match in re.finditer(r".*\n", block.text))
        if '"' in block.text:
            lines = (re.sub(r'" +', '"', line) for line in lines)
        reader = csv.reader(
            lines, delimiter=self.layout.separator, skipinitialspace=True, strict=row < 0
        )
        line = block.first_line
        try:
            for record in reader:
                if record and row == 0:
                    break
                row -= bool(record)
                line = block.first_line + reader.line_num
        except csv.Error:
            raise InputError(f"{self.path}, line {line}: a quote is not closed") from None
        return line


def _missing_codes(options: list[str] | None, name: str) -> tuple[list[float], set[str]]:
    """The numbers and the words that `--missing` gives for one column."""
    texts: set[str] = set()
    for owner, _, codes in (option.rpartition("=") for option in options or ()):
        if not owner or columns.words(owner) == columns.words(name):
            texts.update(code.strip().casefold() for code in codes.split(","))
    return [value for value in map(cells.number, texts) if value is not None], texts

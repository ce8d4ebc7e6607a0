"""Logs whose lines name their own values, as CSV: JSON, and Arduino's `name:value`."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from motewise_host.tables import cells
from motewise_host.tables.blocks import BLOCK_CHARACTERS, Block, all_within
from motewise_host.tables.layout import COMMENT, HEAD_LINES, MAX_COLUMNS, MAX_HEAD_LINE
from motewise_host.text.wording import counted
from motewise_sim.errors import InputError

MAX_LINES = 10_000_000
MAX_MEGABYTES = 512
MAX_CELLS = 200_000_000  # lines x names, filled or not

Record = dict[str, str]
Parser = Callable[[str], Record]

# Numbers stay as they are written, for the one reader of cells.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
_WORD = r"[^\W\d][\w.%°/-]{0,40}+"
# After a space alone, a name is one word: in `t: 18 C rh: 60`, the C belongs to the 18.
_NAME = re.compile(
    rf"(?:(?:^|[,;|\t>]|  ) ?((?:[^\W\d]\w{{0,40}}+ ){{0,3}}{_WORD}(?<!\dT\d\d))| ({_WORD}))"
    r"( ?[\[(][^\])]{1,12}[\])]| [%°]\w{0,2}| \d(?!:\d\d[: ]))?"
    r" ?(?:=|:(?!//|\w\w:\w\w:\w\w:))"
)
# `18.0°C 64.4°F` is two values.
_BETWEEN_VALUES = re.compile(r"[;|\t]|,(?!\d)|(?<=[^\d\s.,])\s+(?=-?\d+\.\d+\D*$)")


def parser_for(text: str) -> Parser | None:
    """How to read the lines of a file that begins so. None for a plain table."""
    lines = [line[:MAX_HEAD_LINE] for line in text[: 2**20].split("\n")[:HEAD_LINES]]
    lines = [line for line in lines if line.strip() and not re.match(COMMENT, line)]
    late = lines[len(lines) // 2 :]  # below any banner
    objects = sum(bool(re.match(r'[^,;\t"{]*\{\s*".*\},?\s*$', line)) for line in late)
    if re.match(r'\s*(\[\s*)?\{\s*"', text) or 2 * objects > len(late):
        return _json
    rows = [re.split(r"[,;\t|]+", line.replace('"', "").strip(",;\t| ")) for line in lines]
    labelled = [line for line in late if any(map(cells.is_value, _labelled(line).values()))]
    if 2 * len(labelled) <= len(late):
        return None
    # A table may have cells like `gain=4` too, but also a header, or more cells without a name.
    last = rows[lines.index(labelled[-1])]
    bare = sum(not _NAME.search(cell) for cell in last)
    headed = any(len(row) == len(last) and not any(map(_NAME.search, row)) for row in rows)
    return None if bare and (headed or 2 * bare > len(last)) else _labelled


def as_table(
    path: Path, blocks: Iterable[Block], parse: Parser, notes: list[str]
) -> tuple[list[str], list[Block]]:
    """The names, and CSV without a header in which each row keeps its line's number."""
    held = all_within(blocks, path, MAX_LINES, MAX_MEGABYTES)
    whole = _document(path, held) if parse is _json else None
    records = _by_line(path, held, parse, notes) if whole is None else map(_flat, whole)
    names: dict[str, None] = {}
    made, line, text = [], 1, io.StringIO()
    write = csv.writer(text, lineterminator="\n").writerow
    for count, record in enumerate(_joined(records) if parse is _labelled else records, 1):
        names |= dict.fromkeys(record)
        if len(names) > MAX_COLUMNS or count * len(names) > MAX_CELLS:
            raise InputError(
                f"{path} is past the limit of {MAX_COLUMNS:,} names or {MAX_CELLS:,} lines x names"
            )
        write(map(record.get, names) if record else ())
        if text.tell() > BLOCK_CHARACTERS:
            made.append(Block(text.getvalue(), line, 1, ","))
            line = count + 1
            text.truncate(text.seek(0))
    return [name.strip() for name in names], [*made, Block(text.getvalue(), line, 1, ",")]


def _document(path: Path, held: list[Block]) -> list[Any] | None:
    """The rows of a file that is one JSON value: its longest list of objects, or of columns."""
    if not re.match(r"\s*(\[\s*\{|\{\s*\n|\{.*\s*$)", held[0].text):
        return None
    if len(held) > 8:
        raise InputError(f"{path} is one JSON value of over 64 MB: write it as an object a line")
    try:
        text = re.sub(r"\n\}\s*\{", "\n},{", "".join(block.text for block in held))
        values = _decode(f"[{text}]")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    parts = [values, values[0], *(values[0].values() if isinstance(values[0], dict) else ())]
    lists = [p for p in parts if isinstance(p, list) and all(isinstance(r, dict) for r in p)]
    for part in (part for part in parts if isinstance(part, dict)):
        columns = {n: c for n, c in part.items() if isinstance(c, list) and c not in lists}
        if len({*map(len, columns.values())}) == 1 < len(columns):
            rows = zip(*columns.values(), strict=True)
            lists.append([dict(zip(columns, row, strict=True)) for row in rows])
    return max(lists, key=len, default=[])


def _by_line(path: Path, held: list[Block], parse: Parser, notes: list[str]) -> Iterator[Record]:
    read = unread = first = 0
    lines = (line for _ in held[:] for line in held.pop(0).text[:-1].split("\n"))
    for number, line in enumerate(lines, 1):
        is_data = line.strip() and not re.match(COMMENT, line)
        record = parse(line) if is_data else {}
        read += bool(record)
        if is_data and not record:
            unread, first = unread + 1, first or number
        yield record
    form = "a JSON object" if parse is _json else "name:value"
    if unread > read:
        raise InputError(f"{path}: most lines are not {form}, first line {first}")
    if unread:
        notes.append(
            f"Left out {counted(unread, 'line')} of {path}, from line {first}: not {form}."
        )


def _json(line: str) -> Record:
    before, brace, rest = line.partition("{")
    try:
        return _source(before) | _flat(_decode(brace + rest.rstrip(", ").replace(",}", "}")))
    except (ValueError, RecursionError):
        return {}


def _flat(value: Any, name: str = "", depth: int = 0) -> Record:
    record: Record = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, str):
            record[f"{name}{key}"] = item.replace("\n", " ").replace("\r", " ").replace("\0", "")
        elif isinstance(item, dict | list) and depth < 16:
            record |= _flat(item, f"{name}{key}.", depth + 1)
        else:
            record[f"{name}{key}"] = str(item) if isinstance(item, bool) else ""
    return record


def _labelled(line: str) -> Record:
    before, *parts = _NAME.split(line.replace('"', ""))
    record: Record = {}
    seen: Counter[str] = Counter()
    for words, word, unit, value in zip(*[iter(parts)] * 4, strict=True):
        name = (words or word) + (unit or "")
        first, *more = map(str.strip, re.split(_BETWEEN_VALUES, value.strip()))
        for part in first, *filter(re.compile(r"\d").search, more):
            seen[key := name.casefold()] += 1
            record[f"{name}_{seen[key]}" if seen[key] > 1 else name] = part
    return _source(before) | record if record else {}


def _source(before: str) -> Record:
    """What stands before the values: a serial monitor's time, or an MQTT topic."""
    before = re.sub(r"\b(INFO|DEBUG)\b", "", before)
    texts = re.split(r"[;\t|]|,(?!\d{3}$)", before.strip(" \t,;|:->[]"), maxsplit=8)
    record: Record = {}
    for text in filter(None, texts):
        name = " time" if cells.kind(text) == cells.TIME else " topic" if "/" in text else " prefix"
        record[name + " " * len(record)] = text  # the spaces keep these apart from all other names
    return record


def _joined(records: Iterable[Record]) -> Iterator[Record]:
    """A sketch may print one reading over several lines. It ends when a name comes again."""
    reading: Record = {}
    lines = 0
    spellings: dict[str, str] = {}
    for written in records:
        record = {spellings.setdefault(n.casefold(), n): text for n, text in written.items()}
        if any(name[0] != " " and name in reading for name in record):
            yield from [reading, *[{}] * (lines - 1)]
            reading, lines = {}, 0
        reading |= record | reading
        lines += 1
    yield reading

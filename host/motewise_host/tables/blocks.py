"""A file as blocks of whole lines, so that memory does not grow with the file."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from motewise_host.tables import workbook
from motewise_sim.errors import InputError

BLOCK_CHARACTERS = 8 * 2**20
MAX_LINE = 2**20
MAX_LINES_IN_A_CELL = 1000


@dataclass(frozen=True)
class Block:
    text: str  # every line ends in \n, whatever the file has
    first_line: int
    share_read: float  # of the file, once this block is done
    separator: str | None = None  # known if the text was made here, from another format


def read_blocks(path: Path, encoding: str | None, notes: list[str]) -> Iterator[Block]:
    """One sheet of a workbook has a path like book.xlsx/March."""
    sheet = path.name if os.path.isfile(path.parent) else ""
    try:
        with ExitStack() as stack:
            raw: Any = stack.enter_context(open(path.parent if sheet else path, "rb"))
            source: Any = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
            if is_book := sheet or source.peek(4)[:4] in workbook.SIGNATURES:
                source = raw = stack.enter_context(workbook.as_text(source, raw.name, sheet, notes))
                encoding = "utf-8"
            size = os.fstat(raw.fileno()).st_size
            encoding = encoding or json.detect_encoding(source.peek(4)[:4])
            file = io.TextIOWrapper(source, encoding, errors="backslashreplace")
            line = 1
            while text := file.read(BLOCK_CHARACTERS):
                if line == 1 and "\0" in text[:16]:
                    raise InputError(f"{path} is neither text nor a workbook")
                text += _rest_of_row(file, text, path)
                # A card that loses power leaves a run of NULs where a line was cut off.
                text = text.replace("\0", "")
                separator = "\t" if is_book and "\t" in text else None
                yield Block(text, line, raw.tell() / size if size else 0, separator)
                line += text.count("\n")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot read {path} with --encoding {encoding}: {error}") from None


def all_within(blocks: Iterable[Block], path: Path, lines: int, megabytes: int) -> list[Block]:
    """For a file that is parsed line by line: one past the limit is refused before that starts."""
    held: list[Block] = []
    room = megabytes << 20
    for block in blocks:
        held.append(block)
        room -= len(block.text)
        if room < 0 or block.first_line + block.text.count("\n") - 1 > lines:
            raise InputError(f"{path} has more than {lines:,} lines or {megabytes} MB, the limit")
    return held


def _rest_of_row(file: io.TextIOWrapper, text: str, path: Path) -> str:
    rest = file.readline(MAX_LINE)
    if len(rest) == MAX_LINE:
        raise InputError(f"{path} has a line of more than {MAX_LINE:,} characters")
    quotes = (text.count('"') if '"' in text else 0) + rest.count('"')
    for _ in range(MAX_LINES_IN_A_CELL):
        if quotes % 2 == 0:
            break
        line = file.readline(MAX_LINE)
        quotes += line.count('"')
        rest += line
    return rest if (rest or text).endswith("\n") else rest + "\n"

"""A file as blocks of whole lines, so that memory does not grow with the file."""

import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from motewise_sim.errors import InputError

BLOCK_CHARACTERS = 8 * 2**20
MAX_LINE = 2**20
MAX_LINES_IN_A_CELL = 1000


@dataclass(frozen=True)
class Block:
    text: str  # every line ends in \n, whatever the file has
    first_line: int
    share_read: float  # of the file, once this block is done


def read_blocks(path: Path, encoding: str) -> Iterator[Block]:
    try:
        with open(path, "rb") as raw:
            size = path.stat().st_size
            source = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
            file = io.TextIOWrapper(source, encoding, errors="backslashreplace")
            line = 1
            while text := file.read(BLOCK_CHARACTERS):
                if line == 1 and "\0" in text[:16]:
                    raise InputError(
                        f"{path} is not UTF-8 text: save it as CSV, or name its encoding"
                        " (--encoding utf-16)"
                    )
                text += _rest_of_row(file, text, path)
                # A card that loses power leaves a run of NULs where a line was cut off.
                yield Block(text.replace("\0", ""), line, raw.tell() / size if size else 0)
                line += text.count("\n")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot read {path} with --encoding {encoding}: {error}") from None


def _rest_of_row(file: io.TextIOWrapper, text: str, path: Path) -> str:
    rest = file.readline(MAX_LINE)
    if len(rest) == MAX_LINE:
        raise InputError(f"{path} has a line of more than {MAX_LINE:,} characters")
    quotes = text.count('"') + rest.count('"')
    for _ in range(MAX_LINES_IN_A_CELL):
        if quotes % 2 == 0:
            break
        line = file.readline(MAX_LINE)
        quotes += line.count('"')
        rest += line
    return rest if (rest or text).endswith("\n") else rest + "\n"

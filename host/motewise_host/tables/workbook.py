"""A sheet of a workbook as tab-separated text, a line for each row.

calamine holds a whole sheet in memory, with every empty cell up to the farthest filled one, and
ends the process if it cannot. So it runs in a process of its own, with limits.
"""

import csv
import io
import subprocess
import sys
import tempfile
import zipfile
from typing import IO, Any

from motewise_host.tables import cells
from motewise_sim.errors import InputError

SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # xlsx, xlsb and ods; xls
MAX_BYTES = 2**29  # unpacked, and as text
MAX_MEMORY = 2**30
_REFUSED = 2
_TOO_LARGE = (
    f"is past the limits for a workbook ({MAX_BYTES >> 20} MB unpacked, {MAX_MEMORY >> 30} GB of"
    " memory): delete any stray cell far from the table, or save the sheet as CSV"
)


def as_text(book: IO[bytes], name: str, sheet: str, notes: list[str]) -> IO[bytes]:
    output = tempfile.TemporaryFile()  # noqa: SIM115
    command = [sys.executable, "-P", "-Xutf8", "-m", __name__, sheet]
    done = subprocess.run(
        command, input=book.read(MAX_BYTES + 1), stdout=output, stderr=subprocess.PIPE
    )
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        output.close()
        raise InputError(f"{name} {said if done.returncode == _REFUSED else _TOO_LARGE}")
    notes += [f"{name} {said}."] if said else []
    output.seek(0)
    return output


def _convert(content: bytes, wanted: str) -> None:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    if content.startswith(SIGNATURES[0]):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                raise MemoryError
            if damaged := archive.testzip():  # also a part that is larger than it claims
                raise zipfile.BadZipFile(f"{damaged!r} is damaged")
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    chosen = [name for name in names if name.casefold() == wanted.casefold() or not wanted]
    if not chosen:
        raise InputError(f"has no sheet {wanted!r}; it has {str(names[:12])[1:-1]}")
    if len(chosen) > 1:
        chosen = [_sheet_of_data(book, names)]
        print(f"has {len(names)} sheets, of which {chosen[0]!r} is read", file=sys.stderr)
    sheet = book.get_sheet_by_name(chosen[0], load_merged_cells=False)
    every = sheet.iter_rows() if sheet.height else ()
    rows = ([*map(_text, row)] if row.count("") < len(row) else [] for row in every)
    if sheet.width == 1:  # perhaps whole lines of a log, pasted in
        sys.stdout.writelines("".join(row) + "\n" for row in rows)
    else:
        csv.writer(sys.stdout, delimiter="\t", lineterminator="\n").writerows(rows)


def _sheet_of_data(book: Any, names: list[str]) -> str:
    """Notes and summaries have far fewer numbers than the data, and another top row."""
    sizes, tops = {}, {}
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        head = sheet.to_python(nrows=200)
        values = sum(cells.is_value(_text(cell)) for row in head for cell in row)
        sizes[name], tops[name] = values * sheet.height / max(len(head), 1), head[:1]
        del sheet
    best = max(names, key=sizes.__getitem__)
    rivals = [n for n in names if 4 * sizes[n] > sizes[best] or sizes[n] and tops[n] == tops[best]]
    if len(rivals) > 1:
        raise InputError(
            f"has tables on {len(rivals)} sheets ({str(rivals[:12])[1:-1]}):"
            " name each one to read with --sheet"
        )
    return best


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if hasattr(cell, "total_seconds"):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return " ".join(str(cell).replace("\t", " ").splitlines())


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        for limit, most in (("AS", MAX_MEMORY), ("FSIZE", MAX_BYTES), ("CORE", 0)):
            hard = resource.getrlimit(which := getattr(resource, f"RLIMIT_{limit}"))[1]
            resource.setrlimit(which, (most if hard < 0 else min(most, hard), hard))
    try:
        _convert(sys.stdin.buffer.read(), sys.argv[1])
    except BaseException as error:  # a panic in calamine is no Exception
        cause = f"is not a workbook that can be read: {' '.join(str(error).split())[:200]}"
        if isinstance(error, MemoryError) or "limit exceeded" in cause or "too large" in cause:
            cause = _TOO_LARGE
        print(error if isinstance(error, InputError) else cause, file=sys.stderr)
        sys.exit(_REFUSED)

"""Users' names for columns, matched to a file's."""

import contextlib
import difflib
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from motewise_host.tables.layout import Layout
from motewise_host.text.wording import listing
from motewise_sim.errors import InputError

_NO_PART = r"\([^()]*s/n.*\)|[\W_]"  # a logger's serial number, or punctuation
KIND = re.compile(
    r"(?<![^\W_])(?:(?:soil|water|device|cpu|chip|battery|target|absolute)_)?"
    r"(?:temperatur[ea]?|temp|humidity|hum|rh|moisture|pressure|illuminance|lux"
    r"|(?:luft)?feucht(?:e|igkeit)"
    r"|co2|carbon_dioxide|t?voc|pm_?(?:1|10|2_?5)|dew_?point|conductivity|power|energy|voltage"
    r"|current|battery(?:_level)?|signal_strength|rssi|linkquality|wind_speed)(?![^\W_])",
    re.IGNORECASE,
)
_USUAL_UNIT = r" (c|deg ?c|celsius|pct|percent|hpa|ppm|lux|lx|v)$"


@lru_cache(maxsize=2**13)
def words(name: str) -> str:
    """`Time [UTC]` and `Time, UTC` are `time`; `moteId` and `MOTE_ID` are `mote id`."""
    name = re.sub(r"(?<=.)([\[(]|, ).*", "", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def leaf(name: str) -> str:
    """The last key of a nested name, such as `payload.temperature`."""
    return re.sub(r"^[\w.-]*\.(?=[^\W\d])", "", name)


def known_kinds(names: list[str]) -> list[str]:
    """What sensors of these names measure."""
    return sorted({kind.lower() for name in set(names) for kind in KIND.findall(name)[-1:]})


def find_name(wanted: str, names: Sequence[str], owner: object, noun: str = "column") -> int:
    """The index of a name, in any letter case, and with or without its unit and punctuation."""
    spellings: list[Callable[[str], str]] = [
        str.strip,
        lambda name: re.sub(_NO_PART, "", unicodedata.normalize("NFKC", name).casefold()),
        lambda name: words(name).replace(" ", ""),
        lambda name: words(leaf(name)).replace(" ", ""),
        lambda name: re.sub(_USUAL_UNIT, "", words(leaf(name))).replace(" ", ""),
    ]
    for plain in spellings:
        target = wanted.strip() if plain is str.strip else spellings[1](wanted)
        found = [i for i, name in enumerate(names) if plain(name) == target != ""]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{owner} has {len(found)} {noun}s that {wanted!r} could mean"
                f" ({listing([names[i] for i in found])}); give the full name, or new ones with"
                " --columns"
            )
    close = difflib.get_close_matches(wanted, names, 1)
    hint = f"did you mean {close[0]!r}? It" if close else "it"
    raise InputError(f"{owner} has no {noun} {wanted!r}; {hint} has {listing(names)}")


def split_names(text: str, option: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    if not names:
        raise InputError(f"{option} names nothing")
    return names


def find_column(wanted: str, layout: Layout) -> int:
    """By name, or by number from 1 where no name matches."""
    if wanted.isdecimal() and wanted not in layout.names and 1 <= int(wanted) <= layout.width:
        return int(wanted) - 1
    if not layout.named and not re.fullmatch(r"column\d+", wanted, re.IGNORECASE):
        raise InputError(
            f"{layout.path} has no header, so no column {wanted!r}: name its {layout.width}"
            " columns with --columns"
        )
    return find_name(wanted, layout.names, layout.path)


def those_present(wanted: Sequence[str], names: list[str], path: Path) -> list[str]:
    """If there is none, all of them, so that looking for the first names the fault."""
    present = []
    for name in wanted:
        with contextlib.suppress(InputError):
            find_name(name, names, path)
            present.append(name)
    return present or list(wanted)

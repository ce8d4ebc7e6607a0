"""`motewise init`: start a fleet's folder."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from motewise_host.cli import options
from motewise_host.cli.program import command
from motewise_host.config import FLEET_FILE
from motewise_host.tables.source import Source
from motewise_host.text import terminal, units
from motewise_host.text.wild_values import outside_notes
from motewise_sim.errors import InputError

_ROOM = 1  # spans of the log on either side: a fleet outlives the weather that its log saw
_BOARDS = "esp32, esp32_s3, esp32_c3, pico, pico_w, pico2, pico2_w, or unix for virtual boards."
_SENSORS = (
    "bme280, bmp280, sht3x, sht4x, aht20, scd4x, bh1750, ds18b20, dht22, soil, adc, chip, "
    "synthetic, or your own function."
)


@command("Example: motewise init greenhouse --board esp32 --sensor sht3x")
@terminal.outliving_its_readers()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The fleet's folder.")],
    board: Annotated[str, options.text_option("B", _BOARDS, "--board")],
    table: options.FormatOptions,
    sensor: Annotated[str | None, options.text_option("S", _SENSORS, "--sensor")] = None,
    logs: Annotated[
        list[Path] | None,
        options.text_option("DATA", "Take features and ranges from a log.", "--from"),
    ] = None,
    ranges: options.Ranges = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace fleet.toml. The key is always kept.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Write a commented fleet.toml and a fresh key."""
    from motewise_host import boards
    from motewise_host.config import start

    profile = boards.profile(board)
    chosen = boards.sensor(sensor or profile.default_sensor)
    chosen.settings(profile)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; DIR must be a folder")
    # Not even an earlier one is replaced unasked: it has the user's changes, and the boards' names.
    if (folder / FLEET_FILE).exists() and not force:
        raise InputError(
            f"{folder / FLEET_FILE} exists; edit it, choose another folder, or add --force"
        )
    if logs:
        features = _from_log(Source(logs, **asdict(table)), units.ranges(ranges))
    else:
        features = start.from_sensor(chosen, units.ranges(ranges))
    if start.measures(chosen, features) is None:
        names = ", ".join(feature["name"] for feature in features)
        if sensor:
            raise InputError(f"a {chosen.kind} does not give all of {names}; use --features")
        terminal.note(f"No one sensor gives {names}: read them in my_sensor.py.")
        chosen = boards.sensor("function")

    files = start.write(folder, profile, chosen, features)
    if as_json:
        result = {"files": files, "board": profile.name, "sensor": chosen.kind}
        return terminal.print_json(result | {"features": features})
    terminal.say(f"Wrote {', '.join(map(str, files))}.")
    if any(link["kind"] == "udp" for link in profile.default_links):
        terminal.say("Put your Wi-Fi's ssid in fleet.toml, and its password in fleet.key.")
    boards_first = "`motewise virtual &`, " if profile.chip == "unix" else ""
    place = shlex.quote(str(folder))
    return terminal.say(f"Next, in {place}: {boards_first}`motewise flash`, `motewise monitor`.")


def _from_log(source: Source, ranges: dict[str, tuple[float, float]]) -> list[dict[str, Any]]:
    from motewise.base.config import MAX_FEATURES
    from motewise_host.tables.table import read_table
    from motewise_sim.classes import choose_ranges
    from motewise_sim.strays import outside_ranges

    table = read_table(source, motes=True, max_features=MAX_FEATURES)
    given = {table.match(name): span for name, span in ranges.items()}
    names, owners = table.owners()
    features = choose_ranges(table.values, table.features, given, owners, _ROOM)
    table.report()
    for note in outside_notes(outside_ranges(table.values, owners, names, features)):
        terminal.note(note)
    return features

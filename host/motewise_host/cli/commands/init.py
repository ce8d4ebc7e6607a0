"""motewise init"""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from motewise_host.cli import options
from motewise_host.cli.fleet_options import FLEET_FILE
from motewise_host.text import terminal
from motewise_sim.errors import InputError

_BOARDS = "esp32, esp32_s3, esp32_c3, pico, pico_w, pico2, pico2_w, or unix for virtual boards."
_SENSORS = "bme280, bmp280, sht3x, ds18b20, dht22, adc, chip, synthetic, or your own function."


def register(app: typer.Typer) -> None:
    @app.command(epilog="Example: motewise init greenhouse --board esp32 --sensor sht3x")
    @options.grouped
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
        if (folder / FLEET_FILE).exists():
            raise InputError(f"{folder / FLEET_FILE} exists; edit it, or choose another folder")
        if logs:
            data = options.TableOptions(logs, **asdict(table))
            features = start.from_log(data, options.ranges(ranges))
        else:
            features = start.from_sensor(chosen, options.ranges(ranges))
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
        return terminal.say(
            f"Next, in {place}: {boards_first}`motewise flash`, `motewise monitor`."
        )

"""Starts a fleet's folder: its features, its file and its key."""

from pathlib import Path
from typing import Any

from motewise.base.config import MAX_FEATURES
from motewise_host.boards import Board, Sensor
from motewise_host.config import FLEET_FILE, key, template
from motewise_host.text import writing
from motewise_host.text.wording import suggestion
from motewise_sim.errors import InputError

Features = list[dict[str, Any]]
Ranges = dict[str, tuple[float, float]]

IGNORED = ("*.key", "*.db", "*.db-*")


def from_sensor(sensor: Sensor, ranges: Ranges) -> Features:
    spans: dict[str, tuple[float, float]] = {o.name: (o.low, o.high) for o in sensor.outputs}
    if not spans and not ranges:
        raise InputError(f"a {sensor.kind} sensor needs --range NAME=LOW:HIGH or --from DATA")
    for name, span in ranges.items():
        if name.lower() in spans:
            name = name.lower()
        elif _is_fixed(sensor):
            raise InputError(f"--range: a {sensor.kind} has no {name}; {suggestion(name, spans)}")
        spans[name] = span
    if len(spans) > MAX_FEATURES:
        raise InputError(f"a mote takes at most {MAX_FEATURES} features, not {len(spans)}")
    return [{"name": name, "low": low, "high": high} for name, (low, high) in spans.items()]


def measures(sensor: Sensor, features: Features) -> list[str] | None:
    """The sensor's outputs under the features' names, or None if it does not give them all."""
    names = [feature["name"] for feature in features]
    if not _is_fixed(sensor):
        return []
    if len(names) == 1 == len(sensor.outputs):
        return names
    outputs = [
        next((name for name in names if output.name[:4] in name.lower()), output.name)
        for output in sensor.outputs
    ]
    return outputs if set(names) <= set(outputs) else None


def write(folder: Path, board: Board, sensor: Sensor, features: Features) -> list[Path]:
    """Returns the files written. A key that is already there stays."""
    outputs = measures(sensor, features)
    renamed = outputs if outputs != [output.name for output in sensor.outputs] else None
    texts = {folder / FLEET_FILE: template.render(board, sensor, features, renamed)}
    if sensor.kind == "function" and not (folder / "my_sensor.py").exists():
        texts[folder / "my_sensor.py"] = template.sensor_module(features)
    folder.mkdir(parents=True, exist_ok=True)
    _keep_out_of_git(folder / ".gitignore")
    written = []
    if not (key_path := folder / "fleet.key").exists():
        key.write(key_path, key.fresh_key())
        written.append(key_path)
    for path, text in texts.items():
        with writing.output_file(path) as file:
            file.write(text)
    return [*texts, *written]


def _is_fixed(sensor: Sensor) -> bool:
    return sensor.kind not in ("synthetic", "function")


def _keep_out_of_git(path: Path) -> None:
    text = path.read_bytes() if path.exists() else b""
    missing = [pattern.encode() for pattern in IGNORED if pattern.encode() not in text.split()]
    with path.open("ab") as file:
        if text and not text.endswith(b"\n"):
            file.write(b"\n")
        file.writelines(pattern + b"\n" for pattern in missing)

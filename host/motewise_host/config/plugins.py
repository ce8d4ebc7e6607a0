"""The user's classes that fleet.toml names. They are read here, and only boards run them."""

import symtable
from pathlib import Path
from typing import Any
from zlib import crc32

from motewise_host.config.layers import Layers, all_layers
from motewise_host.config.mistakes import Mistake
from motewise_host.config.schema import FleetFile


class Named:
    def __init__(self, file: FleetFile, folder: Path) -> None:
        self._file, self._folder = file, folder
        self._fleets: dict[str, Any] = {"summary": file.summary or None}
        if file.summary and file.mode == "pens":
            raise Mistake("summary", "pens clusters points, so it takes no summary")
        if file.summary and file.summary != "Boxes":
            # Motes whose files differ may pack differently, so they must not hear each other.
            self._fleets["summary_crc"] = crc32(self._source("summary", file.summary))
        if file.neighbour:
            if file.schedule != "diffuse":
                raise Mistake("neighbour", 'is chosen only under schedule = "diffuse"')
            self._source("neighbour", file.neighbour)
            self._fleets["neighbour"] = file.neighbour
        rules = [layers.chosen("rule") for layers in all_layers(file)]
        for text, key in {text: key for key, text in reversed(rules) if text}.items():
            self._source(key, text)

    def settings(self, layers: Layers) -> dict[str, Any]:
        """None for what is not given. An empty `rule` is the built-in one."""
        return self._fleets | {"rule": layers.chosen("rule").value}

    def _source(self, key: str, text: str) -> bytes:
        path, _, name = text.rpartition(":")
        words = [*path.removesuffix(".py").split("/"), name]
        if not path.endswith(".py") or not all(word.isidentifier() for word in words):
            raise Mistake(key, f"must name a class as file.py:Name, not {text!r}")
        if Path(path) not in map(Path, self._file.files):
            raise Mistake(key, f"boards need {path}: add it to `files`")
        try:
            source = (self._folder / path).read_bytes()
            names = symtable.symtable(source.decode("utf-8-sig"), path, "exec").get_identifiers()
        except OSError as error:
            raise Mistake(key, f"cannot read {path}: {error.strerror}") from None
        except (SyntaxError, ValueError) as error:
            raise Mistake(key, f"{path} is not valid Python: {error}") from None
        if name not in names:
            raise Mistake(key, f"{path} has no class {name}")
        return source

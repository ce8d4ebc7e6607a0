"""Which of a fleet's features each mote has, and which the site's model is over."""

from functools import cached_property
from typing import Any

from motewise.base.config import MAX_FEATURES
from motewise_host import boards
from motewise_host.config.layers import Choice, Layers, all_layers
from motewise_host.config.mistakes import Mistake, known_board, known_kind
from motewise_host.config.schema import FleetFile
from motewise_host.text.wording import suggestion

FILLS_THE_REST = ("synthetic", "function")


def outputs(key: str, sensor: dict[str, Any]) -> list[str] | None:
    """A sensor's outputs by the user's names, or None if it gives whatever features are left."""
    kind = known_kind(key, sensor, list(boards.SENSORS), "sensor")
    names = sensor.get("features", [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise Mistake(f"{key}.features", 'must be a list of names, like ["soil"]')
    if kind in FILLS_THE_REST:
        return names or None
    usual = [output.name for output in boards.SENSORS[kind].outputs]
    return (names or usual)[: len(usual)]


class Features:
    """Lists are in the order of the file's [features]."""

    def __init__(self, file: FleetFile) -> None:
        self._file = file
        everyone = all_layers(file)
        self.coordinates = {name for layers in everyone for name in layers.merged("position")}
        measured = {name for layers in everyone for name in self.measured(layers)}
        # `check` refuses a feature without a source; for `sim` and `replay` the log is its source.
        self.unmeasured = [name for name in file.features if name not in measured]
        self.model = self._model()

    def sensors(self, layers: Layers) -> Choice:
        key, sensors = layers.chosen("sensors")
        if sensors is None and self._file.board:
            sensors = [{"kind": known_board("board", self._file.board).default_sensor}]
        return Choice(key, sensors or [])

    def measured(self, layers: Layers) -> list[str]:
        key, sensors = self.sensors(layers)
        given = [outputs(f"{key}[{index}]", sensor) for index, sensor in enumerate(sensors)]
        return [
            name
            for name in self._file.features
            if any(names is None or name in names for names in given)
        ]

    def of(self, layers: Layers) -> list[str]:
        has = {*self.measured(layers), *self.coordinates, *self.unmeasured}
        return [name for name in self._file.features if name in has]

    @cached_property
    def outside(self) -> dict[str, list[str]]:
        """The named motes that are outside the site's model, with what they lack of it."""
        has = {mote: self.of(Layers(self._file, mote)) for mote in self._file.motes}
        lacks = {mote: [name for name in self.model if name not in has[mote]] for mote in has}
        return {mote: names for mote, names in lacks.items() if names}

    def _model(self) -> list[str]:
        """Those of a mote that the file does not name, so no mote's sensors can change them."""
        names, chosen = list(self._file.features), self._file.model_features
        for name in chosen or ():
            if name not in names:
                raise Mistake("model_features", f"no feature {name!r}; {suggestion(name, names)}")
        chosen = chosen or self.of(Layers(self._file)) or names[:1]
        model = [name for name in names if name in chosen]
        if len(model) > MAX_FEATURES:
            raise Mistake(
                "model_features",
                f"the site's model takes up to {MAX_FEATURES} features, not {len(model)}; "
                f"list some of {', '.join(model)}",
            )
        return model

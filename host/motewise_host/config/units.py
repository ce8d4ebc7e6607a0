"""The units of a mote's features, as far as its sensors tell."""

from motewise_host import boards
from motewise_host.config.fleet_file import Fleet
from motewise_host.config.layers import Layers


def units_of(fleet: Fleet, mote: str | None) -> dict[str, str]:
    """A feature that is scaled, or comes from the user's own function, has none that we know."""
    layers = Layers(fleet.file, mote)
    units: dict[str, str] = {}
    for sensor in reversed(fleet.features.sensors(layers).value):  # the first gives the feature
        outputs = boards.SENSORS[sensor["kind"]].outputs
        names = sensor.get("features") if sensor["kind"] != "synthetic" else None
        names = names or [output.name for output in outputs]
        units |= {name: output.unit for name, output in zip(names, outputs, strict=False)}
    scaled = {name for name, line in layers.merged("calibration").items() if line.value.scale != 1}
    return {name: unit for name, unit in units.items() if name not in scaled}

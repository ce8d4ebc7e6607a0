"""What a sound fleet.toml says that its writer may not have meant."""

from collections import defaultdict
from collections.abc import Iterator

from motewise_host.config.features import outputs
from motewise_host.config.fleet_file import Fleet
from motewise_host.config.layers import Layers, all_layers
from motewise_host.text.wording import first_few


def about(fleet: Fleet) -> list[str]:
    unused = [doubt for each in all_layers(fleet.file) for doubt in _unused_sensors(fleet, each)]
    return [*dict.fromkeys(unused), *_idle_limits(fleet), *_outside_the_model(fleet)]


def _unused_sensors(fleet: Fleet, layers: Layers) -> Iterator[str]:
    """A feature comes from the position, or else from the first sensor that has it."""
    key, sensors = fleet.features.sensors(layers)
    left = set(fleet.file.features) - set(layers.merged("position"))
    given = [(index, outputs(key, sensor)) for index, sensor in enumerate(sensors)]
    for index, names in sorted(given, key=lambda item: item[1] is None):
        used = left if names is None else left & set(names)
        left = left - used
        if not used:
            why = "no feature is left for it"
            if names and set(names) & set(fleet.file.features):
                why = "its features have an earlier source; rename them with features = [...]"
            elif names:
                why = f"add {' or '.join(names)} to [features]"
            yield f"{key}[{index}]: nothing uses the {sensors[index]['kind']}: {why}."


def _idle_limits(fleet: Fleet) -> Iterator[str]:
    """The fleet's own limits are meant for whichever motes have the feature."""
    lacking = defaultdict(list)
    for mote in fleet.file.motes:
        layers = Layers(fleet.file, mote)
        has = fleet.features.of(layers)
        for key, limits in layers.each("features")[1:]:
            for name in limits:
                if name not in has and layers.limits(name):
                    lacking[key, name].append(mote)
    for (key, name), motes in lacking.items():
        yield f"{key}.{name}: this limit never alarms on {first_few(motes, 6)}, having no {name}."


def _outside_the_model(fleet: Fleet) -> Iterator[str]:
    features, named = fleet.features, fleet.file.motes
    by_lack = defaultdict(list)
    for mote, lacks in features.outside.items():
        by_lack[" or ".join(lacks)].append(mote)
    for lack, motes in by_lack.items():
        yield (
            f"Outside the site's model, having no {lack}: {first_few(motes, 12)}. "
            "Such a mote raises alarms and relays, but its readings get no class."
        )
    if named and len(features.outside) == len(named):
        yield (
            f"No named mote has all of {', '.join(features.model)}, so the site may get no model. "
            "Choose features that many motes share with model_features = [...]."
        )

"""What holds for one mote: its own keys win over its group's, and those over the fleet's."""

from typing import Any, NamedTuple

from motewise_host.config.schema import FleetFile, Limits, Overridable

LIMITS = ("alarm_below", "alarm_above")


class Choice(NamedTuple):
    key: str  # where the value stands in the file, for messages
    value: Any


class Layers:
    def __init__(self, file: FleetFile, mote: str | None = None, group: str | None = None) -> None:
        """A mote that the file does not name has the fleet's keys, or those of `group`."""
        own = file.motes.get(mote or "")
        group = own.group if own else group
        self.mote = mote
        # By what their keys start with, the weakest first
        self.tables: dict[str, Overridable] = {"": file}
        if group:
            self.tables[f"groups.{group}."] = file.groups[group]
        if own:
            self.tables[f"motes.{mote}."] = own

    def each(self, key: str) -> list[Choice]:
        """Every layer's value, the weakest first."""
        values = ((prefix, getattr(table, key)) for prefix, table in self.tables.items())
        return [Choice(prefix + key, value) for prefix, value in values if value is not None]

    def chosen(self, key: str) -> Choice:
        return [Choice(key, None), *self.each(key)][-1]

    def merged(self, key: str) -> dict[str, Choice]:
        """A table whose entries are overridden one by one."""
        return {
            name: Choice(f"{place}.{name}", value)
            for place, table in self.each(key)
            for name, value in table.items()
        }

    def limits(self, feature: str) -> dict[str, float]:
        """`false` lifts an inherited limit, and so does a limit that leaves it no room."""
        limits: dict[str, float] = {}
        for _, features in self.each("features"):
            table = features.get(feature, Limits())
            given = {
                side: getattr(table, side) for side in LIMITS if side in table.model_fields_set
            }
            limits = {key: value for key, value in (limits | given).items() if value is not False}
            if len(limits) == 2 and limits["alarm_below"] >= limits["alarm_above"]:
                limits = given
        return limits


def all_layers(file: FleetFile) -> list[Layers]:
    """The fleet's, each group's and each mote's."""
    groups = [Layers(file, group=name) for name in file.groups]
    return [Layers(file), *groups, *(Layers(file, name) for name in file.motes)]

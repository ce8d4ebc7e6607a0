"""The options that `sim` and `replay` share, and their translation for the simulator."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from motewise_host.cli import options
from motewise_host.cli.options import TableOptions, text_option
from motewise_host.tables.cells import mote_key
from motewise_host.tables.source import FleetSource
from motewise_host.text import units
from motewise_host.text.wording import listing
from motewise_sim.errors import InputError

if TYPE_CHECKING:
    from motewise_host.config.fleet_file import Fleet
    from motewise_host.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class FaultOptions:
    """The fields of `motewise_sim.faults.Faults`."""

    loss: Annotated[float, text_option("P", "Chance that a frame is lost, 0 to 1.")] = 0
    duplicate: Annotated[float, text_option("P", "Chance that a frame is heard twice.")] = 0
    crash: Annotated[float, text_option("P", "Share of motes that die during the run.")] = 0
    burst: Annotated[
        float | None, options.duration_option(help="Loss comes in deaf spells of this mean length.")
    ] = None
    delay: Annotated[float, text_option("P", "Chance that a frame is up to 5 rounds late.")] = 0
    reboot: Annotated[float, text_option("P", "Share of motes that restart during the run.")] = 0
    late: Annotated[float, text_option("P", "Share of motes switched on after the start.")] = 0
    drift: Annotated[float, text_option("P", "The most that a clock is off, up to 0.05.")] = 0
    queue: Annotated[
        int | None, text_option("N", "Frames that a mote can take in at once. Default: 4.")
    ] = None
    collisions: Annotated[bool, Option("--collisions", help="Overlapping frames collide.")] = False
    partition: Annotated[bool, Option("--partition", help="Split the network for a time.")] = False
    wrap: Annotated[bool, Option("--wrap", help="Wrap every mote's ticks mid-run.")] = False

    def keywords(self) -> dict[str, Any]:
        from motewise_sim.faults import Faults

        given = {name: value for name, value in vars(self).items() if value is not None}
        try:
            Faults(**given)
        except InputError as error:
            raise InputError(f"--{error}") from None
        return given


@dataclass(frozen=True, kw_only=True)
class MoteOptions:
    battery: Annotated[float, text_option("P", "Share of motes that sleep.")] = 0
    seal: Annotated[
        bool, Option("--seal", help="Really seal frames; their size is counted either way.")
    ] = False


def _own(name: str | None) -> str | None:
    """To the simulator, "" is the built-in one and None is whichever the settings name."""
    return "" if name == "builtin" else name


@dataclass(frozen=True, kw_only=True)
class SimOptions:
    classes: Annotated[
        str | None,
        text_option(
            "K", "How many classes to find. `auto` lets sim choose. Default: 3.", "-k", "--classes"
        ),
    ] = None
    model: Annotated[
        Literal["gaussian", "kmeans"] | None, Option(help="What a class is. Default: gaussian.")
    ] = None
    schedule: Annotated[
        Literal["funnel", "diffuse"] | None, Option(help="How weight travels. Default: funnel.")
    ] = None
    motes: Annotated[
        int | None, text_option("N", "Deal the rows to N motes; without DATA, the field's size.")
    ] = None
    topology: options.Topology = None
    links: Annotated[Path | None, text_option("FILE", "Rows of `sender receiver probability`.")] = (
        None
    )
    positions: Annotated[Path | None, text_option("FILE", "Rows of `mote x y`.")] = None
    ranges: options.Ranges = None
    config: Annotated[
        Path | None, text_option("FILE", "A fleet.toml to take features and settings from.")
    ] = None
    summary: Annotated[
        str | None, text_option("FILE.py:CLASS", "A summary of your own; or Boxes, or builtin.")
    ] = None
    rules: Annotated[
        list[str] | None,
        text_option(
            "FILE.py:CLASS", "A merge rule, or builtin (repeatable: motes take turns).", "--rule"
        ),
    ] = None
    neighbour: Annotated[
        str | None, text_option("FILE.py:CLASS", "Your own choice of neighbour, under diffuse.")
    ] = None
    changes: Annotated[
        list[str] | None,
        text_option("KEY=VALUE", "A setting of fleet.toml, like entries=64 (repeatable).", "--set"),
    ] = None
    seed: options.Seed = 0
    max_rounds: Annotated[
        int | None, Option(metavar="R", min=1, help="Give up after this many gossip periods.")
    ] = None
    cold: Annotated[bool, Option("--cold", help="All motes start at once, as at power-up.")] = False
    runtime: options.Runtime = "cpython"

    @property
    def k(self) -> Any:
        try:
            return self.classes if self.classes in (None, "auto") else int(str(self.classes))
        except ValueError:
            raise InputError(f"-k must be a whole number or auto, not {self.classes!r}") from None

    def inputs(self, data: TableOptions) -> list[Path | None]:
        """The files that the command reads, for `writing.check_writable`."""
        return [*(data.data or ()), self.links, self.positions, self.config]

    def check(self) -> None:
        """Refuse what is wrong whatever the data, before it is read."""
        from motewise.base.config import MAX_CLASSES
        from motewise_sim.topology import MAX_MOTES

        for option, value, most in (
            ("-k", None if self.k == "auto" else self.k, MAX_CLASSES),
            ("--motes", self.motes, MAX_MOTES),
        ):
            if value is not None and not 1 <= value <= most:
                raise InputError(f"{option} must be from 1 to {most:,}, not {value:,}")
        if self.links and self.topology:
            raise InputError("give --links or --topology, not both")
        units.ranges(self.ranges)

    def read(self, data: TableOptions, times: bool = False, labels: str | None = None) -> "Table":
        """DATA, dealt to --motes if given, and by default with the features of --config."""
        from motewise.base.config import MAX_FLEET_FEATURES
        from motewise_host.tables.table import read_table

        self.check()
        if self.motes is not None and data.mote_column:
            raise InputError("give --mote-column or --motes, not both")
        configured = [feature["name"] for feature in self.settings.get("features", ())]
        source = FleetSource(**vars(data), configured=configured, labels=labels, dealt=self.motes)
        table = read_table(
            source, motes=self.motes is None, times=times, max_features=MAX_FLEET_FEATURES
        )
        for name in configured:
            # `Temperature [C]` takes the fleet's name, and with it the fleet's range.
            with contextlib.suppress(InputError):
                table.features[table.features.index(table.match(name))] = name
        if not data.features and (absent := [n for n in configured if n not in table.features]):
            table.notes.append(f"The log has no {listing(absent)}, which {self.config} names.")
        if self.motes is not None:
            numbers, table.motes = table.owners(self.motes)
            named = self.named_motes
            table.mote_names = named if len(named) == self.motes else numbers
        elif table.motes is None and len(table.paths) == 1:
            table.notes.append("All rows go to one mote; --mote-column or --motes spreads them.")
        return table

    def keywords(self, table: "Table | None") -> dict[str, Any]:
        """For `simulate`, beside the readings."""
        ranges = units.ranges(self.ranges)
        model = self.fleet.file.model_features or () if self.fleet else ()
        return {
            "k": self.k,
            "model": self.model,
            "schedule": self.schedule,
            "topology": self.topology,
            "links": self.link_list,
            "positions": self.position_map,
            "features": table.features if table else None,
            "model_features": [name for name in model if table and name in table.features],
            "ranges": {table.match(n): span for n, span in ranges.items()} if table else ranges,
            "settings": self.settings,
            "seed": self.seed,
            "max_rounds": self.max_rounds,
            "cold": self.cold,
            "runtime": self.runtime,
            "summary": _own(self.summary),
            "rule": [*map(_own, self.rules)] if self.rules else None,
            "neighbour": _own(self.neighbour),
        }

    def mote_settings(self, names: list[Any]) -> dict[Any, dict[str, Any]]:
        """For those of a log's motes that --config names."""
        if not self.fleet:
            return {}
        file = self.fleet.file
        spellings = {mote_key(name): name for name in file.motes}
        return {
            name: _settings_of(self.fleet, spellings[mote_key(str(name))])
            for name in names
            if mote_key(str(name)) in spellings
        }

    @cached_property
    def fleet(self) -> "Fleet | None":
        if not self.config:
            return None
        from motewise_host.config.changes import changed
        from motewise_host.config.fleet_file import load

        return changed(self.config, self.changes) if self.changes else load(self.config)

    @cached_property
    def settings(self) -> dict[str, Any]:
        if self.fleet:
            return _settings_of(self.fleet)
        if not self.changes:
            return {}
        from motewise_host.config.changes import changed

        return {k: v for k, v in changed(None, self.changes).settings().items() if k != "features"}

    @cached_property
    def link_list(self) -> list[tuple[str, str, float]] | None:
        if not self.links:
            return None
        from motewise_host.tables.network_files import read_links

        return read_links(self.links)

    @cached_property
    def position_map(self) -> dict[str, tuple[float, float]] | None:
        if not self.positions:
            return None
        from motewise_host.tables.network_files import read_positions

        return read_positions(self.positions)

    @property
    def named_motes(self) -> list[str]:
        """The motes that --positions names, or else --links, in order."""
        names = self.position_map or {name for link in self.link_list or () for name in link[:2]}
        return sorted(names, key=mote_key)


def _settings_of(fleet: "Fleet", mote: str | None = None) -> dict[str, Any]:
    """With every feature, and with the user's classes found beside the file."""
    from motewise_sim.plugins import ROLES, anchored

    settings = fleet.settings(mote, has=fleet.file.features)
    named = settings.keys() & ROLES
    return settings | {role: anchored(settings[role], fleet.path.parent) for role in named}

"""`motewise check`: whether a fleet's file is sound, and what it costs a board."""

from pathlib import Path
from typing import Annotated, Any

import typer

from motewise_host.cli import options
from motewise_host.cli.program import command
from motewise_host.config import FLEET_FILE
from motewise_host.text import terminal
from motewise_host.text.wording import first_few
from motewise_sim.errors import InputError


@command("Example: motewise check greenhouse/fleet.toml")
def check(
    path: Annotated[Path, typer.Argument(metavar="[fleet.toml]")] = FLEET_FILE,
    as_json: options.Json = False,
) -> None:
    """Check a fleet's file, and estimate each board's memory, airtime and battery life."""
    from motewise_host.boards import budget, heap
    from motewise_host.config import doubts, hardware, key
    from motewise_host.flash import payload, preflight

    fleet = preflight.checked_fleet(path)
    payload.user_files(fleet)
    if fleet.key_path.exists():
        keys = key.read(fleet.key_path)
        try:
            preflight.require_wifi(fleet, keys)
        except InputError as blank:
            terminal.note(f"Before you flash: {blank}")
    else:
        terminal.note(f"There is no {fleet.key_path}; `motewise flash` will need it.")

    notes = doubts.about(fleet)
    for note in notes:
        terminal.note(note)

    kinds: dict[str, dict[str, Any]] = {}
    for name, setup in hardware.all_setups(fleet).items():
        costs = {
            "board": setup.board.name,
            "power": setup.settings.get("power", "mains"),
            "memory": heap.estimate(setup),
            "airtime": budget.airtime(setup),
            "battery": budget.life(setup),
        }
        kind = kinds.setdefault(repr(costs), costs | {"motes": []})
        kind["motes"] += [name] if name else []
    if as_json:
        model = {"model_features": fleet.features.model, "outside_model": fleet.features.outside}
        terminal.print_json({"ok": True, "boards": list(kinds.values()), "notes": notes} | model)
    else:
        terminal.say(f"{fleet.path} is sound. These are estimates:")
        for kind in kinds.values():
            _describe(**kind)


def _describe(
    board: str, power: str, motes: list[str], memory: Any, airtime: Any, battery: Any
) -> None:
    terminal.say()
    terminal.say(f"{board} on {power} power" + (f": {first_few(motes, 6)}" if motes else ""))
    terminal.say(
        f"  memory   {memory.needed_kb:.0f} of {memory.heap_kb} kB of heap: "
        f"{memory.code_kb:.0f} code, {memory.state_kb:.0f} state, "
        f"{memory.machine_code_kb:.0f} machine code"
        + (f" (there is room for {memory.outside_kb} beside the heap)" if memory.outside_kb else "")
    )
    terminal.say(
        f"  airtime  {airtime.frames_per_epoch:,} frames and {airtime.ms_per_epoch:,.0f} ms "
        f"an epoch, {airtime.share:.3%} of the time"
    )
    if battery:
        terminal.say(
            f"  battery  {battery.days:,.1f} days on {battery.capacity_mah:,g} mAh, "
            f"at a mean of {battery.mean_ma:.3g} mA"
        )
        for state, seconds in battery.seconds_per_hour.items():
            current = battery.currents_ma[state]
            terminal.say(f"           {state}: {current:g} mA for {seconds:,.2f} s an hour")

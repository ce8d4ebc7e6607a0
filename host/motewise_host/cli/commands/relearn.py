"""motewise relearn"""

import typer

from motewise_host.cli.order_command import order_command


def register(app: typer.Typer) -> None:
    app.command(
        "relearn",
        help="Make a mote that was moved or repaired forget its history, over the radio if need "
        "be. It works while `monitor` runs.",
        epilog="Example: motewise relearn north-bench",
    )(order_command("relearn", "has forgotten its history, and is learning"))

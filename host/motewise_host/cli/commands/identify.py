"""motewise identify"""

import typer

from motewise_host.cli.order_command import order_command


def register(app: typer.Typer) -> None:
    app.command(
        "identify",
        help="Blink a mote's LED, over the radio if need be. It works while `monitor` runs.",
        epilog="Example: motewise identify north-bench",
    )(order_command("identify", "is blinking"))

"""The entry point: gathers the commands and turns failures into one line and an exit status."""

import importlib
import pkgutil
import sys

import typer

from motewise_host import commands
from motewise_sim.errors import InputError, JobError

app = typer.Typer(
    help="Sensor boards that agree on one model of their site, with no server.",
    epilog="Example: motewise sim --report demo.html",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _group() -> None:
    pass


for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}").register(app)


def main() -> None:
    try:
        app()
    except (InputError, JobError) as error:
        print(f"motewise: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)

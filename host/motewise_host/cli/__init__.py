"""The entry point: gathers the commands and turns failures into one line and an exit status."""

import gc
import importlib
import pkgutil
import signal
import sys

import typer

from motewise_host.cli import commands
from motewise_host.text import terminal
from motewise_sim.errors import InputError, JobError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Sensor boards that agree on one model of their site, with no server.",
    epilog="Example: motewise sim --report demo.html",
    add_completion=False,
    pretty_exceptions_enable=False,
    # Plain help: drawing it with rich would take longer than all the rest.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"motewise {version('motewise')}")
        raise typer.Exit


def _print_help(context: typer.Context, asked: bool) -> None:
    if asked:
        print(context.get_help())
        raise typer.Exit


# Plain bools, --help too: for any other option typer imports pydantic, doubling `sim --help`.
@app.callback(add_help_option=False)
def _group(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Show the version and exit."
    ),
    help: bool = typer.Option(
        False, "--help", "-h", callback=_print_help, help="Show this message and exit."
    ),
) -> None:
    pass


for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}").register(app)


def run(arguments: list[str]) -> tuple[int, str]:
    """Run one command line. Returns its exit status and, if it failed, the cause."""
    try:
        status = app(arguments, prog_name="motewise", standalone_mode=False)
    except typer.TyperException as error:
        return BAD_INPUT, " ".join(error.format_message().replace("Value error, ", "").split())
    except InputError as error:
        return BAD_INPUT, str(error)
    except JobError as error:
        return FAILED, str(error)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return FAILED, f"{place}{error.strerror or error}"
    except MemoryError:
        return FAILED, "out of memory"
    except (KeyboardInterrupt, typer.Abort):
        status = INTERRUPTED
    except Exception as error:
        # numba wraps a Ctrl-C that lands inside a kernel in an error of its own.
        if not _interrupted(error):
            raise
        status = INTERRUPTED
    if status == INTERRUPTED:
        return INTERRUPTED, "interrupted"
    return (status if isinstance(status, int) else 0), ""


def _interrupted(error: BaseException | None) -> bool:
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def main() -> None:
    # `kill` unwinds like Ctrl-C, so that unfinished files and child processes are cleared away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Importing numba and matplotlib makes some 400,000 objects that are there to stay.
    gc.set_threshold(200_000)
    status, cause = run(sys.argv[1:] or ["--help"])
    if cause:
        terminal.note(f"motewise: {cause}")
    gc.freeze()  # or they would all be searched once more on the way out
    sys.exit(status)

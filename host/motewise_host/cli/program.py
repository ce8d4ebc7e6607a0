"""The program that commands join, which turns their failures into one line and an exit status."""

import dataclasses
import functools
import gc
import inspect
import signal
import sys
from collections.abc import Callable
from typing import Any

import typer

from motewise_host.text import terminal
from motewise_sim.errors import BAD_INPUT, FAILED, INTERRUPTED, InputError, JobError

Command = Callable[..., None]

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


def command(example: str) -> Callable[[Command], None]:
    """Add a command, under its function's name. A dataclass parameter is a group of options."""

    def add(function: Command) -> None:
        app.command(function.__name__, epilog=example)(_grouped(function))
        app.registered_commands.sort(key=lambda each: str(each.name))

    return add


def _grouped(function: Command) -> Command:
    """Show typer the fields of each dataclass parameter, and hand the command the dataclass."""
    groups: dict[str, Any] = {}
    spread: list[inspect.Parameter] = []
    for parameter in inspect.signature(function, eval_str=True).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            spread += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            spread.append(parameter)

    @functools.wraps(function)
    def gather(**given: Any) -> None:
        made = {
            name: group(
                **{field.name: given.pop(field.name) for field in dataclasses.fields(group)}
            )
            for name, group in groups.items()
        }
        function(**made, **given)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in spread]
    gather.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gather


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

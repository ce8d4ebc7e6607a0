"""The option that every command that writes files has."""

from typing import Annotated

from typer import Option

Force = Annotated[
    bool, Option("--force", help="Replace a file that is not an earlier output of the same kind.")
]

"""The command line: the `program`, its `commands`, and every option. Nothing else imports it.

All of it loads for `--help`, so a command imports what is heavy only when it runs.
"""

import importlib
import pkgutil

from motewise_host.cli import commands
from motewise_host.cli.program import main, run

__all__ = ["main", "run"]

for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}")

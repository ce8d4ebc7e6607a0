"""Finds MicroPython's unix port, installing conda-forge's on first use, and runs code on it."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from motewise_sim.errors import JobError
from motewise_sim.porting import ported_folder

VERSION = "1.29"


def cache_folder() -> Path:
    folder = Path(os.environ.get("MOTEWISE_CACHE") or platformdirs.user_cache_dir("motewise"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def executable() -> Path:
    if chosen := os.environ.get("MOTEWISE_MICROPYTHON"):
        return Path(chosen)
    try:
        return from_conda_forge("MicroPython", VERSION) / "bin" / "micropython"
    except JobError as error:
        raise JobError(f"{error}; set MOTEWISE_MICROPYTHON to a unix port of your own") from error


def from_conda_forge(package: str, version: str) -> Path:
    """The folder in the cache where it is installed."""
    prefix = cache_folder() / f"{package.lower()}-{version}"
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "complete").exists():
            print(f"Installing {package} {version} from conda-forge...", file=sys.stderr)
            try:
                asyncio.run(_install(f"{package.lower()}={version}", prefix))
            except Exception as error:
                raise JobError(f"cannot install {package} ({error})") from error
            (prefix / "complete").touch()
    return prefix


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    packages = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=prefix / ".index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, prefix, cache_dir=prefix / ".packages", show_progress=False)


def run(
    code: str, *arguments: str | Path, heap: str = "64M", interpreter: Path | None = None
) -> str:
    """Run `code` with the core and the simulator's engine importable; return what it prints."""
    done = subprocess.run(
        [interpreter or executable(), "-X", f"heapsize={heap}", "-c", code, *arguments],
        env={"MICROPYPATH": f"{ported_folder(cache_folder())}:.frozen"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise JobError(f"MicroPython failed: {(done.stdout[-2000:] + done.stderr).strip()}")
    return done.stdout


def run_plan(
    module: str,
    plan: dict[str, Any],
    tables: Mapping[str, Any],
    heap_mb: int,
    interpreter: Path | None = None,
) -> tuple[dict[str, Any], bytes]:
    """Hand a plan and tables of 32-bit words to an engine module; take what it stores."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            Path(folder, name).write_bytes(table)
        Path(folder, "plan").write_text(json.dumps([list(tables), plan]))
        code = f"import sys, engine.{module}; engine.{module}.run_files(sys.argv[1])"
        printed = run(code, folder, heap=f"{heap_mb}M", interpreter=interpreter)
        return json.loads(printed), Path(folder, "words").read_bytes()


if __name__ == "__main__":
    executable()

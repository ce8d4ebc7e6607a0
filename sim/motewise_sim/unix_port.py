"""Finds MicroPython's unix port, installing conda-forge's build on first use, and runs code on it."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock

import motewise
from motewise_sim.errors import JobError

VERSION = "1.29"


def cache_folder() -> Path:
    folder = Path(os.environ.get("MOTEWISE_CACHE") or platformdirs.user_cache_dir("motewise"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def executable() -> Path:
    if chosen := os.environ.get("MOTEWISE_MICROPYTHON"):
        return Path(chosen)
    prefix = cache_folder() / f"micropython-{VERSION}"
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "complete").exists():
            print(f"Installing MicroPython {VERSION} from conda-forge...", file=sys.stderr)
            try:
                asyncio.run(_install(prefix))
            except Exception as error:
                raise JobError(
                    f"cannot install MicroPython ({error}); "
                    "set MOTEWISE_MICROPYTHON to a unix port of your own"
                ) from error
            (prefix / "complete").touch()
    return prefix / "bin" / "micropython"


async def _install(prefix: Path) -> None:
    import rattler

    packages = await rattler.solve(
        ["conda-forge"],
        [f"micropython={VERSION}"],
        gateway=rattler.Gateway(cache_dir=prefix / ".index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, prefix, cache_dir=prefix / ".packages", show_progress=False)


def run(
    code: str, *arguments: str | Path, heap: str = "64M", interpreter: Path | None = None
) -> str:
    """Run `code` with the core and the simulator's engine importable; return what it prints."""
    roots = [Path(motewise.__file__).parents[1], Path(__file__).parent]
    done = subprocess.run(
        [interpreter or executable(), "-X", f"heapsize={heap}", "-c", code, *arguments],
        env={"MICROPYPATH": ":".join([*map(str, roots), ".frozen"])},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise JobError(f"MicroPython failed: {(done.stdout[-2000:] + done.stderr).strip()}")
    return done.stdout


if __name__ == "__main__":
    executable()

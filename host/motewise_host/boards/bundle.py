"""Compiles the firmware into the files that go onto a board."""

import hashlib
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

import mpy_cross

import motewise
from motewise_host.boards import linked, profiles
from motewise_host.boards.pack import pack
from motewise_host.boards.shipped import shipped
from motewise_sim.errors import JobError
from motewise_sim.unix_port import cache_folder

MPY_VERSION = (6, 3)
GUARD = "update_guard"

# In the order of their numbers in sys.implementation._mpy.
_ARCHES = (
    *(None, "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp"),
    *("xtensa", "xtensawin", "rv32imc", "rv64imc"),
)


def arch_of(mpy: int) -> str:
    """The architecture to build for a board whose `sys.implementation._mpy` is `mpy`."""
    if (found := (mpy & 0xFF, mpy >> 8 & 3)) != MPY_VERSION:
        raise JobError(
            "the board's MicroPython loads .mpy {}.{}, and the firmware is {}.{}: ".format(
                *found, *MPY_VERSION
            )
            + "install MicroPython 1.23 to 1.29"
        )
    number = mpy >> 10 & 0xF
    if number >= len(_ARCHES) or not (arch := _ARCHES[number]):
        raise JobError("the board's MicroPython cannot load native code: install an official build")
    return arch


def build(arch: str) -> dict[str, bytes]:
    """Each file's content by its path on the board, in the order in which to copy them."""
    ours = linked.bundle_id()
    loader = compile_module("motewise/__init__.py", linked.loader(), arch)
    code = {f"lib/{pack_name(ours)}": pack(modules(arch)), "lib/motewise/__init__.mpy": loader}
    return code | _main()


def modules(arch: str) -> dict[str, bytes]:
    """What the pack holds, by the path at which the loader is asked for it."""
    units = linked.package(linked.bundle_id())
    return {
        "/" + path.replace(units, "_").removeprefix("motewise/"): code
        for path, code in _compile_all(linked.sources(), arch).items()
    }


def pack_name(bundle: str) -> str:
    """Two bundles never share one, so an update that is cut short cannot mix them."""
    return f"{linked.package(bundle)}.pack"


def guard(arch: str) -> dict[str, bytes]:
    """Apart from the bundle, since no update may replace it."""
    source = linked.ported()["motewise/device/update/guard.py"]
    return {f"{GUARD}.mpy": compile_module(f"{GUARD}.py", source, arch)}


def build_plain(arch: str) -> dict[str, bytes]:
    """Not linked: a file for each module, for tests that import them by name."""
    compiled = _compile_all(linked.ported(), arch)
    return {f"lib/{path}": code for path, code in compiled.items()} | _main()


def _main() -> dict[str, bytes]:
    return {"main.py": shipped("firmware/main.py").read_bytes()}


def _compile_all(sources: dict[str, str], arch: str) -> dict[str, bytes]:
    with ThreadPoolExecutor() as pool:
        compiled = pool.map(partial(compile_module, arch=arch), sources, sources.values())
    return {f"{name[:-3]}.mpy": code for name, code in zip(sources, compiled, strict=True)}


def write(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def compile_module(name: str, text: str, arch: str) -> bytes:
    source = text.encode()
    if name.startswith("motewise/"):  # -O3 leaves out line numbers
        options = [f"-march={arch}", "-O3", "-s", name.removeprefix("motewise/")]
    else:
        options = [f"-march={arch}", "-O2", "-s", linked.name_in_tracebacks(name)]
    recipe = repr((version("mpy-cross"), options)).encode()
    cached = cache_folder() / "mpy" / f"{hashlib.sha256(recipe + source).hexdigest()}.mpy"
    if cached.exists():
        return cached.read_bytes()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    compiler = mpy_cross.run(*options, "-", **pipes)
    code, complaint = compiler.communicate(source)
    if compiler.returncode:
        raise JobError(f"cannot compile {name} for {arch}: {' '.join(complaint.decode().split())}")
    cached.parent.mkdir(exist_ok=True)
    unfinished = cached.with_suffix(f".{compiler.pid}")
    unfinished.write_bytes(code)
    unfinished.replace(cached)
    return code


def mip_package(names: list[str], folder: str) -> str:
    """A package.json for those modules, which lie in `folder` beside it."""
    urls = ",\n".join(f"    {json.dumps([name, f'{folder}/{name}'])}" for name in names)
    return f'{{\n  "version": "{motewise.VERSION}",\n  "urls": [\n{urls}\n  ]\n}}\n'


def write_source(folder: Path) -> None:
    """What boards/manifest.py freezes."""
    shutil.rmtree(folder / "source", ignore_errors=True)
    write({name: source.encode() for name, source in linked.sources().items()}, folder / "source")


def write_all(folder: Path) -> None:
    """The bundle for each board's architecture, in a folder of that name, and what to freeze."""
    write_source(folder)
    for arch in sorted({board.arch for board in profiles().values()}):
        files = build(arch)
        names = [name.removeprefix("lib/") for name in files if name.startswith("lib/")]
        shutil.rmtree(folder / arch / "lib", ignore_errors=True)
        write(files | {"package.json": mip_package(names, "lib").encode()}, folder / arch)
        print(f"{folder / arch}: {len(files)} files, {sum(map(len, files.values())):,} bytes")


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))

"""What to copy to a board whose MicroPython image has a firmware frozen in.

Imports look in the board's top folder, then in the image, and last in lib/.
"""

from motewise_host.boards import linked
from motewise_host.flash.agent import Files


def fit(files: Files, code: dict[str, bytes]) -> tuple[dict[str, bytes], list[str]]:
    """The files that make the board run this version, and notes for the user."""
    ours = linked.package(linked.bundle_id())
    frozen = files.frozen(["motewise", ours])
    if not frozen:
        return code, []
    bundle = [path for path in code if path.startswith(("lib/motewise/", f"lib/{ours}."))]
    if ours in frozen:
        return {path: code[path] for path in code if path not in bundle}, ["frozen firmware"]
    ahead = {path.removeprefix("lib/") if path in bundle else path: code[path] for path in code}
    return ahead, ["its image has another version frozen in; this one runs instead, on the heap"]

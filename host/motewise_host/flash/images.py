"""Official MicroPython images: downloaded once, checked, and kept in the cache."""

import http.client
import os
import struct
import urllib.request
from pathlib import Path

from filelock import FileLock

from motewise_host.text.writing import output_file
from motewise_sim.errors import JobError
from motewise_sim.unix_port import cache_folder

RELEASE = "20260824-v1.29.0"
DOWNLOADS = "https://micropython.org/resources/firmware"
MAX_IMAGE_BYTES = 16 << 20

ESP_MAGIC = b"\xe9"
UF2_MAGIC = b"UF2\nWQ]\x9e"
UF2_BLOCK_BYTES = 512
UF2_FAMILY_OFFSET = 28
UF2_FAMILIES = {"rp2040": {0xE48BFF56}, "rp2350": {0xE48BFF59, 0xE48BFF5A, 0xE48BFF5B}}


def official_image(build: str, chip: str) -> Path:
    """`build` is MicroPython's name for a board, such as ESP32_GENERIC_C3."""
    name = f"{build}-{RELEASE}.{'uf2' if chip in UF2_FAMILIES else 'bin'}"
    path = cache_folder() / "images" / name
    path.parent.mkdir(exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            url = f"{os.environ.get('MOTEWISE_IMAGES', DOWNLOADS).rstrip('/')}/{name}"
            image = _download(url)
            check_image(image, chip, url)
            with output_file(path, "wb") as file:
                file.write(image)
    return path


def check_image(image: bytes, chip: str, source: object) -> None:
    """A boot drive ignores a wrong image in silence, and esptool writes anything."""
    if chip not in UF2_FAMILIES:
        if not image.startswith(ESP_MAGIC):
            raise JobError(f"{source} is not a firmware image for an {chip}")
        return
    if not image.startswith(UF2_MAGIC) or len(image) % UF2_BLOCK_BYTES:
        raise JobError(f"{source} is not a whole UF2 image")
    offsets = range(UF2_FAMILY_OFFSET, len(image), UF2_BLOCK_BYTES)
    if not {struct.unpack_from("<I", image, at)[0] for at in offsets} & UF2_FAMILIES[chip]:
        raise JobError(f"{source} is not an image for an {chip}")


def _download(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            image = response.read(MAX_IMAGE_BYTES)
            # A read of a given size stops without complaint when the connection breaks.
            if getattr(response, "length", None) or response.read(1):
                raise OSError("it was cut short")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise JobError(
            f"cannot download {url} ({error}); fetch it yourself and give --image FILE"
        ) from error
    return image

"""Summaries of the user's own travel behind a payload or a model, one for each component.

    ... | for each: length, bytes | the config's tag[2] | length of all this[2]

What comes before is as ever, so whatever needs only weights, means and covariances works as ever.
"""

from __future__ import annotations

from motewise.base.config import Config
from motewise.base.kernel import const

END_BYTES = const(4)
MAX_PACKED = const(100)  # fits a battery mote's frame with 8 features, and a model of 32 classes


def trailer(packings: list[bytes], config: Config) -> bytes:
    body = b"".join([bytes((len(each),)) + each for each in packings])
    return body + config.trailer_tag + (len(body) + END_BYTES).to_bytes(2, "big")


def without_trailer(data: bytes, config: Config) -> bytes:
    """Nothing, if the config calls for a trailer and this has none, or another class's."""
    if not config.trailer_tag:
        return data
    return data[: -int.from_bytes(data[-2:], "big")] if data[-4:-2] == config.trailer_tag else b""


def packings_in(data: bytes, config: Config) -> list[bytes]:
    packings = []
    at = len(without_trailer(data, config))
    while at < len(data) - END_BYTES:
        packings.append(bytes(data[at + 1 : at + 1 + data[at]]))
        at += 1 + data[at]
    return packings

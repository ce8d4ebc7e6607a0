"""All that one push says to the motes. It is kept in a file, so that a later run can carry on."""

import json
import secrets
import time
from pathlib import Path
from typing import Self

from motewise.device.update.messages import CHUNK_BYTES, ENDED, ENTRY_HEADER
from motewise.wire.frames import EVERYONE
from motewise_host.text.writing import output_file
from motewise_sim.errors import JobError

STREAM_VERSION = 1
MAX_BYTES = 8 << 20


class Stream:
    def __init__(self, name: bytes | None = None, path: Path | None = None, aim: str = "") -> None:
        """`aim` tells this push from one that wants something else."""
        self.name = name or int(time.time()).to_bytes(4, "big") + secrets.token_bytes(4)
        self.beat = 1
        self.chunks = 0  # that motes may have
        self.roll: list[str] = []  # who must be heard before a switch together is confirmed
        self.resting: list[str] = []  # battery motes that are done, and will not join it again
        self._data = bytearray()
        self._path, self._aim = path, aim

    @classmethod
    def resumed(cls, path: Path, aim: str) -> Self:
        """The unfinished push with that aim, or else a new one."""
        stream = cls(path=path, aim=aim)
        try:
            line, _, data = path.read_bytes().partition(b"\n")
            head = json.loads(line)
        except (OSError, ValueError):
            return stream
        if head["version"] == STREAM_VERSION and head["aim"] == aim and head["beat"] < 0xF000:
            stream.name, stream.beat = bytes.fromhex(head["name"]), head["beat"]
            stream.roll, stream.resting = head["roll"], head["resting"]
            stream._data = bytearray(data)
            stream.call_everyone()
        return stream

    @property
    def end(self) -> int:
        """The offset of the next entry."""
        return len(self._data)

    def add(self, mote: bytes, body: bytes) -> None:
        if self.end + len(body) > MAX_BYTES:
            raise JobError(f"this update is over {MAX_BYTES >> 20} MB; push fewer files at once")
        self._data += mote + len(body).to_bytes(3, "big") + body

    def lacks(self, pieces: list[bytes]) -> int:
        """How many bytes sharing these would add."""
        return sum(len(piece) for piece in pieces if piece not in self._data)

    def share(self, piece: bytes) -> int:
        """The offset of these bytes, which are added only if they are not there yet."""
        if piece not in self._data:
            self.add(EVERYONE, piece)
        return self._data.index(piece)

    def publish(self) -> None:
        """Saved first: motes keep the stream, so an offset must never change its meaning."""
        if self.end % CHUNK_BYTES:
            self.add(EVERYONE, bytes(-(self.end + ENTRY_HEADER) % CHUNK_BYTES))
        if self._path:
            head = {"version": STREAM_VERSION, "aim": self._aim, "name": self.name.hex()}
            progress = {"beat": self.beat, "roll": self.roll, "resting": self.resting}
            with output_file(self._path, "wb") as file:
                file.write(json.dumps(head | progress).encode())
                file.write(b"\n" + self._data)
        self.chunks = self.end // CHUNK_BYTES

    def chunk(self, number: int) -> bytes:
        return bytes(self._data[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES])

    def pulse(self) -> None:
        """Motes stay in a push for as long as its beat rises."""
        if self.beat & 0xFF == 0xFF:
            self.call_everyone()
        elif self.beat < ENDED - 1:
            self.beat += 1

    def call_everyone(self) -> None:
        self.beat = min((self.beat | 0xFF) + 1, ENDED - 1)
        self.publish()

    def finish(self) -> None:
        self.beat = ENDED
        if self._path:
            self._path.unlink(missing_ok=True)

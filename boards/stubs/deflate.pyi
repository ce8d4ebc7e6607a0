from typing import BinaryIO

RAW: int

class DeflateIO:
    def __init__(self, stream: BinaryIO, format: int, wbits: int) -> None: ...
    def read(self) -> bytes: ...

"""A file system with no guarantees: opening truncates at once, and power can go at any byte."""

import errno
import io


class PowerCut(BaseException):
    pass


class Flash:
    def __init__(self):
        self.files = {}
        self.opened_to_write = []
        self.bytes_until_cut = None
        self.full = False
        self.largest_block = 0  # of those written, and of those read from a binary file
        self._life = 0

    def power_on(self):
        self._life += 1

    def open(self, path, mode="r"):
        if "w" in mode:
            self.opened_to_write.append(path)
            self.files[path] = b""
            return _Writer(self, path)
        if path not in self.files:
            raise OSError(errno.ENOENT)
        return _Reader(self, path) if "b" in mode else io.StringIO(self.files[path].decode())


class _Reader(io.BytesIO):
    def __init__(self, flash, path):
        super().__init__(flash.files[path])
        self._flash = flash

    def read(self, count=-1):
        data = super().read(count)
        self._flash.largest_block = max(self._flash.largest_block, len(data))
        return data


class _Writer:
    def __init__(self, flash, path):
        self._flash, self._path, self._life = flash, path, flash._life

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def write(self, data):
        flash = self._flash
        assert self._life == flash._life
        if flash.full:
            raise OSError(errno.ENOSPC)
        data = data.encode() if isinstance(data, str) else bytes(data)
        flash.largest_block = max(flash.largest_block, len(data))
        room = flash.bytes_until_cut
        flash.files[self._path] += data[:room]
        if room is not None:
            flash.bytes_until_cut = room - len(data) if room >= len(data) else None
            if room < len(data):
                raise PowerCut

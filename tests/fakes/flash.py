"""A file system with no guarantees: opening truncates at once, and power can go at any byte.

A rename is whole or not at all, but as on FAT it must not land on something that exists.
"""

import errno
import io


class PowerCut(BaseException):
    pass


class Flash:
    def __init__(self):
        self.files = {}
        self.folders = set()  # besides those that the files' paths imply
        self.size = 1 << 21
        self.changes = 0
        self.cut_at_change = None
        self.opened_to_write = []
        self.bytes_until_cut = None
        self.full = False
        self.largest_block = 0  # of those written, and of those read from a binary file
        self._life = 0

    def power_on(self):
        self._life += 1

    def open(self, path, mode="r"):
        if mode[0] in "wa":
            self._require_folder(path.rpartition("/")[0])
            self.change()
            self.opened_to_write.append(path)
            self.files[path] = self.files.get(path, b"") if "a" in mode else b""
            return _Writer(self, path)
        if path not in self.files:
            raise OSError(errno.ENOENT)
        return _Reader(self, path) if "b" in mode else io.StringIO(self.files[path].decode())

    def change(self):
        self.changes += 1
        if self.changes == self.cut_at_change:
            raise PowerCut

    def calls(self):
        """Those of `os`."""
        names = "listdir", "stat", "statvfs", "mkdir", "rmdir", "remove", "rename"
        return {name: getattr(self, name) for name in names}

    def listdir(self, folder=""):
        self._require_folder(folder)
        start = folder and folder + "/"
        return sorted({path[len(start) :].split("/")[0] for path in self._within(start)})

    def stat(self, path):
        if path not in self.files:
            self._require_folder(path)
        mode = 0x8000 if path in self.files else 0x4000
        return mode, 0, 0, 0, 0, 0, len(self.files.get(path, b"")), 0, 0, 0

    def statvfs(self, _):
        free = self.size // 4096 - sum(-(-len(each) // 4096) for each in self.files.values())
        return 4096, 4096, self.size // 4096, free, free

    def mkdir(self, path):
        self._require_vacancy(path)
        self.change()
        self.folders.add(path)

    def rmdir(self, path):
        if self.listdir(path):
            raise OSError(errno.ENOTEMPTY)
        self.change()
        self.folders.discard(path)

    def remove(self, path):
        if path not in self.files:
            raise OSError(errno.ENOENT)
        self.change()
        self._keep_folders_of(path)
        del self.files[path]

    def rename(self, old, new):
        self.stat(old)
        self._require_vacancy(new)
        self.change()
        self._keep_folders_of(old)
        for path in [old, *self._within(old + "/")]:
            if path in self.files:
                self.files[new + path[len(old) :]] = self.files.pop(path)
            elif path in self.folders:
                self.folders ^= {path, new + path[len(old) :]}

    def _within(self, start):
        return [path for path in (*self.files, *self.folders) if path.startswith(start)]

    def _is_folder(self, path):
        start = path + "/"
        return (
            not path or path in self.folders or any(each.startswith(start) for each in self.files)
        )

    def _require_folder(self, path):
        if not self._is_folder(path):
            raise OSError(errno.ENOENT)

    def _require_vacancy(self, path):
        self._require_folder(path.rpartition("/")[0])
        if path in self.files or self._is_folder(path):
            raise OSError(errno.EEXIST)

    def _keep_folders_of(self, path):
        while path := path.rpartition("/")[0]:
            self.folders.add(path)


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
        try:
            flash.change()
        except PowerCut:
            flash.files[self._path] += data[: len(data) // 2]
            raise
        room = flash.bytes_until_cut
        flash.files[self._path] += data[:room]
        if room is not None:
            flash.bytes_until_cut = room - len(data) if room >= len(data) else None
            if room < len(data):
                raise PowerCut

"""On the unix port: FOLDER IMAGE NAME... writes those files as a Pico's littlefs."""

import sys

import vfs

BLOCK = 4096
BLOCKS = 352


class Memory:
    def __init__(self):
        self.data = bytearray(b"\xff" * (BLOCK * BLOCKS))

    def readblocks(self, block, buffer, offset):
        start = block * BLOCK + offset
        buffer[:] = self.data[start : start + len(buffer)]

    def writeblocks(self, block, buffer, offset):
        start = block * BLOCK + offset
        self.data[start : start + len(buffer)] = buffer

    def ioctl(self, request, block):
        if request == 6:  # erase
            self.writeblocks(block, b"\xff" * BLOCK, 0)
        return {4: BLOCKS, 5: BLOCK}.get(request, 0)


folder, image, *names = sys.argv[1:]
memory = Memory()
vfs.VfsLfs2.mkfs(memory, progsize=256)
files = vfs.VfsLfs2(memory, progsize=256)
parents = {name[:at] for name in names for at in range(len(name)) if name[at] == "/"}
for parent in sorted(parents):
    files.mkdir(parent)
for name in names:
    with open(folder + "/" + name, "rb") as source, files.open(name, "wb") as copy:
        copy.write(source.read())
with open(image, "wb") as output:
    output.write(memory.data)

"""The space that all peers of a run share, and the kernels on its points and boxes.

    row   coordinates[dims]   fine digits[dims, or none]   id   weight
    box   lowest corner[dims]   highest corner[dims]       both are inside it

Bounds: squared distances must fit a word. On a board, sides are at most 2**14 and there are at
most 8 axes: under 2**31. On a 64-bit host, dims * side**2 is at most 2**61, and a table with more
digits than that gives each coordinate 24 further bits, which decide only what is too close to call.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, micropython, ptr32
from motewise.pens.topics import zeros

NONE = const(0x7FFFFF)  # above every id; as a label, noise
MAX_WEIGHT = const(0x1FFFFFFF)
FINE_BITS = const(24)


@micropython.viper
def box_gap(these: object, here: int, those: object, there: int, dims: int) -> int:
    """The squared distance between the boxes at two offsets: 0 if they meet, 1 if they abut."""
    a = ptr32(these)
    b = ptr32(those)
    total = 0
    for axis in range(dims):
        gap = a[here + axis] - b[there + dims + axis]
        other = b[there + axis] - a[here + dims + axis]
        if other > gap:
            gap = other
        if gap > 0:
            total += gap * gap
    return total


@micropython.viper
def point_gap(points: object, here: int, boxes: object, there: int, dims: int) -> int:
    point = ptr32(points)
    box = ptr32(boxes)
    total = 0
    for axis in range(dims):
        gap = point[here + axis] - box[there + dims + axis]
        other = box[there + axis] - point[here + axis]
        if other > gap:
            gap = other
        if gap > 0:
            total += gap * gap
    return total


@micropython.viper
def _locate(
    rows: object, count: int, width: int, boxes: object, last: int, dims: int, out: object
) -> int:
    """For each row, the first box that holds it; the last box takes what no other does."""
    found = ptr32(out)
    for row in range(count):
        box = 0
        while box < last and int(point_gap(rows, row * width, boxes, 2 * dims * box, dims)) > 0:
            box += 1
        found[row] = box
    return 0


@micropython.viper
def _group(
    rows: object, count: int, width: int, keys: object, kinds: int, ends: object, out: object
) -> int:
    """A counting sort of rows by key. `ends` starts as zeros and gets each key's end, in words."""
    source = ptr32(rows)
    target = ptr32(out)
    key = ptr32(keys)
    end = ptr32(ends)
    for row in range(count):
        end[key[row]] = end[key[row]] + width
    total = 0
    for kind in range(kinds):
        size = end[kind]
        end[kind] = total
        total += size
    for row in range(count):
        at = end[key[row]]
        end[key[row]] = at + width
        for word in range(width):
            target[at + word] = source[row * width + word]
    return 0


@micropython.viper
def _mark_far(
    rows: object, count: int, width: int, box: object, dims: int, reach: int, out: object
) -> int:
    far = ptr32(out)
    for row in range(count):
        far[row] = int(int(point_gap(rows, row * width, box, 0, dims)) > reach)
    return 0


@micropython.viper
def _near(
    boxes: object, first: int, end: int, box: object, dims: int, reach: int, out: object
) -> int:
    found = ptr32(out)
    count = 0
    for index in range(first, end):
        if int(box_gap(boxes, 2 * dims * index, box, 0, dims)) <= reach:
            found[count] = index
            count += 1
    return count


@micropython.viper
def bound(rows: object, first: int, end: int, width: int, dims: int, boxes: object, at: int) -> int:
    """Write the box around rows first .. end - 1, and return its longest axis."""
    row = ptr32(rows)
    box = ptr32(boxes)
    longest = 0
    length = 0
    for axis in range(dims):
        low = row[first * width + axis]
        high = low
        for index in range(first, end):
            value = row[index * width + axis]
            if value < low:
                low = value
            if value > high:
                high = value
        box[at + axis] = low
        box[at + dims + axis] = high
        if high - low > length:
            length = high - low
            longest = axis
    return longest


@micropython.viper
def partition(rows: object, first: int, middle: int, end: int, width: int, axis: int) -> int:
    """Hoare's selection: put into `middle` the row that sorting would, and return its value."""
    row = ptr32(rows)
    low = first
    high = end - 1
    share = 0
    while low < high:
        share = (share + 157) & 255  # moves the pivot about, so that no order of rows is slow
        pivot = row[(low + ((high - low) * share >> 8)) * width + axis]
        left = low
        right = high
        while left <= right:
            while row[left * width + axis] < pivot:
                left += 1
            while row[right * width + axis] > pivot:
                right -= 1
            if left <= right:
                for word in range(width):
                    kept = row[left * width + word]
                    row[left * width + word] = row[right * width + word]
                    row[right * width + word] = kept
                left += 1
                right -= 1
        if right < middle:
            low = left
        if middle < left:
            high = right
    return row[middle * width + axis]


@micropython.viper
def _find(rows: object, size: int, width: int, points: object, at: int) -> int:
    row = ptr32(rows)
    point = ptr32(points)
    start = 0
    while start < size:
        axis = 0
        while axis < width - 2 and row[start + axis] == point[at + axis]:
            axis += 1
        if axis == width - 2:
            return start
        start += width
    return -1


class Space:
    """Coordinates run from 0 to side - 1, and two points are neighbours up to `eps_squared`.

    With fine digits, `eps_squared` is in their units, and `band` is the range of squared
    distances between whole coordinates in which the digits can matter.

    A peer holds at most `capacity` points, and works through `stride` leaves of its index in a
    step. With `fold`, points at one place become one, which costs a scan for each.
    """

    def __init__(
        self,
        dims: int,
        side: int,
        eps_squared: int,
        min_points: int,
        band: tuple[int, int] | None = None,
        capacity: int = NONE,
        stride: int = 1,
        fold: bool = False,
    ) -> None:
        self.dims = dims
        self.side = side
        self.width = (2 * dims if band else dims) + 2
        self.eps_squared = eps_squared
        self.sure, self.reach = band or (eps_squared, eps_squared)
        self.min_points = min_points
        self.capacity = capacity
        self.stride = stride
        self.fold = fold

    def gap(self, these: array[int], here: int, those: array[int], there: int) -> int:
        return box_gap(these, here, those, there, self.dims)

    def locate(self, rows: array[int], count: int, boxes: array[int]) -> array[int]:
        """For each of `count` rows, the index of the first box that holds it."""
        found = zeros(count)
        _locate(rows, count, self.width, boxes, len(boxes) // (2 * self.dims) - 1, self.dims, found)
        return found

    def deal(self, rows: array[int], boxes: array[int]) -> list[tuple[int, array[int]]]:
        """(index of a box, its rows) for each box that gets any."""
        keys = self.locate(rows, len(rows) // self.width, boxes)
        if len(keys) == 1:
            return [(keys[0], rows)]
        grouped, ends = self._grouped(rows, keys, len(boxes) // (2 * self.dims))
        piles = []
        start = index = 0
        for end in ends:
            if end > start:
                piles.append((index, grouped[start:end]))
                start = end
            index += 1
        return piles

    def sift(self, rows: array[int], box: array[int], reach: int) -> tuple[array[int], array[int]]:
        """The rows within a squared distance of the box, and the others."""
        keys = zeros(len(rows) // self.width)
        _mark_far(rows, len(keys), self.width, box, self.dims, reach, keys)
        grouped, ends = self._grouped(rows, keys, 2)
        return grouped[: ends[0]], grouped[ends[0] :]

    def near(
        self, boxes: array[int], first: int, end: int, box: array[int], reach: int
    ) -> array[int]:
        """Which of the boxes first .. end - 1 are within a squared distance of `box`."""
        found = zeros(end)
        return found[: _near(boxes, first, end, box, self.dims, reach, found)]

    def around(self, rows: array[int]) -> array[int]:
        box = zeros(2 * self.dims)
        bound(rows, 0, len(rows) // self.width, self.width, self.dims, box, 0)
        return box

    def median(self, rows: array[int]) -> tuple[int, int] | None:
        """(axis, cut) with about half of the rows below the cut; None if all are at one place."""
        count = len(rows) // self.width
        if count < 2:
            return None
        box = zeros(2 * self.dims)
        axis = bound(rows, 0, count, self.width, self.dims, box, 0)
        if box[axis] == box[self.dims + axis]:
            return None
        return axis, max(partition(rows, 0, count // 2, count, self.width, axis), box[axis] + 1)

    def find(self, rows: array[int], points: array[int], at: int) -> int:
        """The offset of the row that lies where the one at offset `at` of `points` does, or -1."""
        return _find(rows, len(rows), self.width, points, at)

    def add(self, rows: array[int], more: array[int]) -> None:
        """Append rows. Folded ones add their weights and keep the lowest id."""
        if not self.fold:
            rows.extend(more)
            return
        width = self.width
        for at in range(0, len(more), width):
            twin = self.find(rows, more, at)
            if twin < 0:
                rows.extend(more[at : at + width])
            else:
                ours = twin + width - 2
                theirs = at + width - 2
                rows[ours] = min(rows[ours], more[theirs])
                rows[ours + 1] = min(rows[ours + 1] + more[theirs + 1], MAX_WEIGHT)

    def _grouped(
        self, rows: array[int], keys: array[int], kinds: int
    ) -> tuple[array[int], array[int]]:
        grouped = zeros(len(rows))
        ends = zeros(kinds)
        _group(rows, len(keys), self.width, keys, kinds, ends, grouped)
        return grouped, ends

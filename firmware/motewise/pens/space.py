"""The space that all peers of a run share, and the kernels on its points and boxes.

    row   coordinates[dims]   fine digits[dims, or none]   id   weight
    box   lowest corner[dims]   highest corner[dims]       both are inside it

Bounds: squared distances must fit a word. On a board, sides are at most 2**14 and there are at
most 8 axes: under 2**31. On a 64-bit host, dims * side**2 is at most 2**61, and a table with more
digits than that gives each coordinate 24 further bits, which decide only what is too close to call.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, micropython, routine
from motewise.base.kernel import word_pointer as ptr32
from motewise.pens.topics import length, words, zeros

NONE = const(0x7FFFFF)  # above every id; as a label, noise
MAX_WEIGHT = const(0x1FFFFFFF)
FINE_BITS = const(24)

# From the end of a row
ID = const(-2)
WEIGHT = const(-1)

# `Space.shape`, which is what kernels need to know of it
DIMS = const(0)
WIDTH = const(1)
MIN_POINTS = const(2)


@micropython.viper
def box_gap(corners: object, low: int, high: int, boxes: object, at: int, dims: int) -> int:
    """The squared distance from the box with corners at offsets `low` and `high` to the one `at`.

    It is 0 if they meet, and 1 if they abut. A point is a box whose corners are one.
    """
    corner = ptr32(corners)
    box = ptr32(boxes)
    total = 0
    for axis in range(dims):
        gap = corner[low + axis] - box[at + dims + axis]
        other = box[at + axis] - corner[high + axis]
        if other > gap:
            gap = other
        if gap > 0:
            total += gap * gap
    return total


@micropython.viper
def _locate(shape: object, rows: object, boxes: object, last: int, reach: int, out: object) -> int:
    """For each row, the first box within reach of it; `last` if none before that is."""
    dims = ptr32(shape)[DIMS]
    width = ptr32(shape)[WIDTH]
    found = ptr32(out)
    for row in range(int(length(out))):
        at = row * width
        box = 0
        while box < last and int(box_gap(rows, at, at, boxes, 2 * dims * box, dims)) > reach:
            box += 1
        found[row] = box
    return 0


@micropython.viper
def _group(rows: object, width: int, keys: object, ends: object, out: object) -> int:
    """A counting sort of rows by key. `ends` starts as zeros and gets each key's end, in words."""
    source = ptr32(rows)
    target = ptr32(out)
    key = ptr32(keys)
    end = ptr32(ends)
    count = int(length(keys))
    for row in range(count):
        end[key[row]] += width
    total = 0
    for kind in range(int(length(ends))):
        size = end[kind]
        end[kind] = total
        total += size
    for row in range(count):
        at = end[key[row]]
        end[key[row]] = at + width
        for word in range(width):
            target[at + word] = source[row * width + word]
    return 0


@routine
def _near(
    boxes: array[int], first: int, box: array[int], dims: int, reach: int, found: array[int]
) -> int:
    count = 0
    for index in range(first, len(found)):
        if box_gap(box, 0, dims, boxes, 2 * dims * index, dims) <= reach:
            found[count] = index
            count += 1
    return count


@micropython.viper
def bound(shape: object, rows: object, first: int, end: int, boxes: object, at: int) -> int:
    """Write the box around rows first .. end - 1, and return its longest axis."""
    dims = ptr32(shape)[DIMS]
    width = ptr32(shape)[WIDTH]
    row = ptr32(rows)
    box = ptr32(boxes)
    longest = extent = 0
    for axis in range(dims):
        low = high = row[first * width + axis]
        for index in range(first, end):
            value = row[index * width + axis]
            if value < low:
                low = value
            if value > high:
                high = value
        box[at + axis] = low
        box[at + dims + axis] = high
        if high - low > extent:
            extent = high - low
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
def _find(rows: object, width: int, points: object, at: int) -> int:
    row = ptr32(rows)
    point = ptr32(points)
    size = int(length(rows))
    start = 0
    while start < size:
        word = 0
        while word < width + ID and row[start + word] == point[at + word]:
            word += 1
        if word == width + ID:
            return start
        start += width
    return -1


def group(
    rows: array[int], width: int, keys: array[int], kinds: int
) -> tuple[array[int], array[int]]:
    """The rows in the order of their keys, and where each key's end."""
    grouped = zeros(len(rows))
    ends = zeros(kinds)
    _group(rows, width, keys, ends, grouped)
    return grouped, ends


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
        self.shape = words(dims, self.width, min_points)
        self.eps_squared = eps_squared
        self.sure, self.reach = band or (eps_squared, eps_squared)
        self.capacity = capacity
        self.stride = stride
        self.fold = fold

    def gap(self, these: array[int], here: int, those: array[int], there: int) -> int:
        return box_gap(these, here, here + self.dims, those, there, self.dims)

    def halves(self, box: array[int], axis: int, position: int) -> tuple[array[int], array[int]]:
        low = box[:]
        high = box[:]
        low[self.dims + axis] = position - 1
        high[axis] = position
        return low, high

    def locate(self, rows: array[int], count: int, boxes: array[int]) -> array[int]:
        """For each of `count` rows, the index of the first box that holds it."""
        found = zeros(count)
        _locate(self.shape, rows, boxes, len(boxes) // (2 * self.dims) - 1, 0, found)
        return found

    def deal(self, rows: array[int], boxes: array[int]) -> list[tuple[int, array[int]]]:
        """(index of a box, its rows) for each box that gets any."""
        keys = self.locate(rows, len(rows) // self.width, boxes)
        if len(keys) == 1:
            return [(keys[0], rows)]
        grouped, ends = group(rows, self.width, keys, len(boxes) // (2 * self.dims))
        piles = []
        start = 0
        for index, end in enumerate(ends):
            if end > start:
                piles.append((index, grouped[start:end]))
                start = end
        return piles

    def sift(self, rows: array[int], box: array[int], reach: int) -> tuple[array[int], array[int]]:
        """The rows within a squared distance of the box, and the others."""
        keys = zeros(len(rows) // self.width)
        _locate(self.shape, rows, box, 1, reach, keys)
        grouped, ends = group(rows, self.width, keys, 2)
        return grouped[: ends[0]], grouped[ends[0] :]

    def select(self, rows: array[int], box: array[int], reach: int) -> array[int]:
        return self.sift(rows, box, reach)[0]

    def near(
        self, boxes: array[int], first: int, end: int, box: array[int], reach: int
    ) -> array[int]:
        """Which of the boxes first .. end - 1 are within a squared distance of `box`."""
        found = zeros(end)
        return found[: _near(boxes, first, box, self.dims, reach, found)]

    def around(self, rows: array[int]) -> array[int]:
        box = zeros(2 * self.dims)
        bound(self.shape, rows, 0, len(rows) // self.width, box, 0)
        return box

    def median(self, rows: array[int]) -> tuple[int, int] | None:
        """(axis, cut) with about half of the rows below the cut; None if all are at one place."""
        count = len(rows) // self.width
        if count < 2:
            return None
        box = zeros(2 * self.dims)
        axis = bound(self.shape, rows, 0, count, box, 0)
        if box[axis] == box[self.dims + axis]:
            return None
        return axis, max(partition(rows, 0, count // 2, count, self.width, axis), box[axis] + 1)

    def find(self, rows: array[int], points: array[int], at: int) -> int:
        """The offset of the row that lies where the one at offset `at` of `points` does, or -1."""
        return _find(rows, self.width, points, at)

    def add(self, rows: array[int], more: array[int]) -> None:
        """Append rows. Folded ones add their weights and keep the lowest id."""
        if not self.fold:
            rows.extend(more)
            return
        width = self.width
        for at in range(0, len(more), width):
            row = more[at : at + width]
            twin = self.find(rows, more, at)
            if twin < 0:
                rows.extend(row)
            else:
                end = twin + width
                rows[end + ID] = min(rows[end + ID], row[ID])
                rows[end + WEIGHT] = min(rows[end + WEIGHT] + row[WEIGHT], MAX_WEIGHT)

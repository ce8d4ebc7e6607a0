"""What `Birch` accepts: its settings, and tables of numbers."""

import dataclasses
import re
from bisect import bisect_right
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from motewise.base._cpython_kernels import Kernel
from motewise.birch import nodes
from motewise.birch.entries import ENTRY_WORDS
from motewise_sim import errors
from motewise_sim.birch.float_tree import Shape
from motewise_sim.birch.grid import LARGEST, Floats
from motewise_sim.errors import InputError, InputTypeError, flag, number, refusal, whole

MAX_COLUMNS = 4096
MAX_CLUSTERS = 10_000
MAX_LINKED_CLUSTERS = 2000
MAX_ENTRIES = 1_000_000
MAX_BYTES = 4 << 30
MAX_BRANCHING = 1024
DISTANCES = ("d0", "d1", "d2", "d3", "d4")
METHODS = ("kmeans", "ward", "complete")
_LEAST_ENTRIES = 4
_SIZE = r"(\d{1,12}(?:\.\d+)?) ?([kmg]?)i?b?"


@Kernel
def _first_bad(cells: Floats) -> int:
    good = True
    for index in range(len(cells)):
        good &= abs(cells[index]) <= LARGEST
    for index in range(0 if good else len(cells)):
        if not abs(cells[index]) <= LARGEST:
            return index
    return -1


def table(x: Any) -> Floats:
    """`x` as rows of finite floats. scikit-learn's checks ask for some of the wording."""
    if hasattr(x, "tocsr"):
        raise InputError("sparse input is not supported: pass X.toarray()")
    try:
        cells = np.asarray(x)
        if cells.dtype.kind in "cmM":
            raise ValueError("Complex data not supported" if cells.dtype.kind == "c" else "times")
        rows = np.asarray(cells, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputTypeError(f"X must be a table of numbers: {error}") from None
    if rows.ndim != 2:
        raise InputError(
            f"X must have rows and columns, not shape {rows.shape}. Reshape your data with"
            " X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row"
        )
    if not rows.shape[1]:
        raise InputError(
            f"X has 0 feature(s) (shape={rows.shape}) while a minimum of 1 is required."
        )
    if rows.shape[1] > MAX_COLUMNS:
        raise InputError(f"X has {rows.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}")
    if (bad := _first_bad(rows.reshape(-1))) >= 0:
        row, column = divmod(bad, rows.shape[1])
        value = "NaN" if np.isnan(rows[row, column]) else rows[row, column]
        raise InputError(
            f"X has {value} in row {row}, column {column}; values must lie within ±{LARGEST:g}"
        )
    return rows


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    """In any case of letters."""
    return errors.choice(name, value.lower() if isinstance(value, str) else value, choices)


def phase_3(settings: Mapping[str, Any]) -> tuple[int | None, Any, float]:
    """How many clusters, if known; a method's name or a clusterer; and the outliers' radii or 0."""
    clusters, radii = settings["n_clusters"], settings["outlier_radii"]
    method = choice("method", settings["method"], METHODS)
    radii = 0 if radii is None else number("outlier_radii", radii, 1, 1000)
    if clusters is None:
        return None, "ward", radii
    if hasattr(clusters, "fit_predict") and not isinstance(clusters, type):
        return None, clusters, radii
    if not isinstance(clusters, Real):
        raise refusal("n_clusters", "a whole number, None or an object with fit_predict", clusters)
    if method == "complete":
        return (
            whole("n_clusters, for complete link,", clusters, 1, MAX_LINKED_CLUSTERS),
            method,
            radii,
        )
    return whole("n_clusters", clusters, 1, MAX_CLUSTERS), method, radii


def _bytes(name: str, value: Any) -> int:
    spelled = isinstance(value, str) and re.fullmatch(_SIZE, value.lower())
    if spelled:
        value = int(float(spelled[1]) * 1024 ** ("", "k", "m", "g").index(spelled[2]))
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return whole(f"{name}, in bytes or like '80k',", value, 1, MAX_BYTES)


def shape(settings: Mapping[str, Any], dims: int, clusters: int) -> Shape:
    """The largest tree that the settings allow."""
    distance = DISTANCES.index(choice("distance", settings["distance"], DISTANCES))
    branching = leaf_size = whole(
        "branching_factor", settings["branching_factor"], 3, MAX_BRANCHING
    )
    if settings["page_size"] is not None:
        page_words = _bytes("page_size", settings["page_size"]) // 8
        branching, leaf_size = nodes_per_page(page_words, dims, distance)
    sized = Shape(
        dims,
        max(2000, 4 * clusters) if settings["memory"] is None else MAX_ENTRIES,
        branching,
        leaf_size,
        distance,
        choice("threshold_on", settings["threshold_on"], ("radius", "diameter")) == "diameter",
        flag("merge_refinement", settings["merge_refinement"]),
        settings["outlier_radii"] is not None,
    )

    def holding(entries: int) -> Shape:
        return dataclasses.replace(sized, entries=entries)

    if settings["max_entries"] is not None:
        sized = holding(whole("max_entries", settings["max_entries"], _LEAST_ENTRIES, MAX_ENTRIES))
    if settings["memory"] is not None:
        memory = _bytes("memory", settings["memory"])
        sized = holding(
            bisect_right(range(sized.entries + 1), memory, key=lambda n: holding(n).size) - 1
        )
    needed = holding(max(clusters, _LEAST_ENTRIES))
    if sized.entries < needed.entries:
        raise InputError(
            f"the tree has room for {max(sized.entries, 0):,} entries, too few for"
            f" {clusters:,} clusters: allow at least {needed.entries:,} entries or"
            f" {-(-needed.size // 1024)}k of memory, and better four times that"
        )
    if sized.size > MAX_BYTES:
        raise InputError(f"the tree would take {sized.size:,} bytes; the limit is {MAX_BYTES:,}")
    return sized


def nodes_per_page(page_words: int, dims: int, distance: int) -> tuple[int, int]:
    """The paper's B and L: how many children, and how many entries, fit a page with their links."""
    header, _ = nodes.plan(dims, _LEAST_ENTRIES, 3, 3, distance, refine=False, wide=True)
    child, entry = header[nodes.CHILDREN] + 1, header[ENTRY_WORDS] + 1
    if page_words < 3 * entry:
        raise InputError(f"page_size must hold 3 entries, which take {3 * entry * 8:,} bytes")
    return min(page_words // child, MAX_BRANCHING), min(page_words // entry, MAX_BRANCHING)

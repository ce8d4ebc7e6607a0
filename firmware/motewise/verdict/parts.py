"""What the judge's jobs, each in a file of its own, may touch of it."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from typing import Protocol

from motewise.base.config import Config
from motewise.birch.entries import Entries
from motewise.verdict.causes import Cause


class JudgeParts(Protocol):
    config: Config
    tree: Entries
    state: array[int]
    diaries: list[array[int]]
    point: array[int]
    fits: array[int] | None
    causes: list[Cause]
    on_change: Callable[[int, Cause], object] | None

"""Loads the user's classes that the config names, and says on the console what they come to."""

from __future__ import annotations

from typing import Any

from motewise.base.config import Config
from motewise.device import console
from motewise.mixture.model import Model
from motewise.plugins.kit import Plugins
from motewise.site import epoch_number


class BoardPlugins(Plugins):
    def __init__(self, config: Config) -> None:
        self._quiet_s = config.epoch_ms // 1000  # a fault may recur at every merge
        self._quiet_until = 0
        made = [_make(config.settings.get(key)) for key in ("summary", "rule", "neighbour")]
        super().__init__(config, made[0], made[1], made[2], self._say_fault)

    def _say_fault(self, text: str) -> None:
        if console.age() >= self._quiet_until:
            self._quiet_until = console.age() + self._quiet_s
            console.say("error", where="plugin", cause=text)

    def fit_to(self, mote: Any) -> None:
        super().fit_to(mote)
        self._mote = mote
        mote.site.listeners.append(self._say_summaries)

    def _say_summaries(self, model: Model) -> None:
        if self.own_kind:
            from motewise.plugins.pool import summaries_by_id

            found = summaries_by_id(model, self._mote.config, self.own_kind)
            pairs = [{"id": each, "summary": _plain(found[each])} for each in sorted(found)]
            fields = {"epoch": epoch_number(self._mote.site.stamp), "classes": pairs}
            self._mote.station.log("summaries", **fields)


def _make(text: str | None) -> Any:
    if not text:
        return None
    if text == "Boxes":
        from motewise.plugins.boxes import Boxes

        return Boxes()
    path, _, name = text.rpartition(":")
    try:
        return getattr(__import__(path[:-3].replace("/", "."), None, None, (name,)), name)()
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError("cannot make %s: %s" % (text, console.cause_of(error)))


def _plain(summary: Any) -> Any:
    """What JSON can hold."""
    if isinstance(summary, (list, tuple)):
        return [_plain(each) for each in summary]
    return summary if summary is None or isinstance(summary, (int, float, str)) else repr(summary)

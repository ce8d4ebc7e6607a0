"""What a mote runs of the user's own: a summary, a merge rule, a choice of neighbour.

Each is loaded only if it is given. docs/how-to/own-summary.md and merge-rule.md have the methods.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from motewise.base.config import Config
from motewise.mixture.pool import Pool
from motewise.mixture.rule import RuledPool
from motewise.plugins.checked import CheckedRule, CheckedSummary, PluginError

if TYPE_CHECKING:
    from motewise.plugins.choice import CheckedChoice


class Plugins:
    """Motes may share one. `complain` takes the faults that would otherwise be raised."""

    def __init__(
        self,
        config: Config,
        summary: Any,
        rule: Any,
        neighbour: Any,
        complain: Callable[[str], object] | None = None,
    ) -> None:
        self.own_kind: CheckedSummary | None = None
        self._rule: CheckedRule | None = None
        self._choice: CheckedChoice | None = None
        if summary is not None:
            if config.mode == "pens":
                raise PluginError("pens clusters points, so it takes no summary")
            self.own_kind = CheckedSummary("the summary", summary, config, complain)
            self.own_kind.check_methods()
        if rule is not None:
            self._rule = CheckedRule("the rule", rule, config, complain)
            self._rule.check_methods()
        if neighbour is not None:
            from motewise.plugins.choice import CheckedChoice

            if config.schedule != "diffuse":
                raise PluginError("a neighbour is chosen only under the schedule diffuse")
            self._choice = CheckedChoice("the neighbour choice", neighbour, config, complain)
            self._choice.check_methods()

    def make_pool(self, config: Config) -> Pool:
        if not self.own_kind:
            return RuledPool(config, self._rule) if self._rule else Pool(config)
        from motewise.plugins.pool import OwnPool

        return OwnPool(config, self.own_kind, self._rule)

    def fit_to(self, mote: Any) -> None:
        if self._choice and mote.member:
            from motewise.plugins.choice import Chooser

            chooser = Chooser(self._choice, mote.station, mote.receive)
            mote.receive = chooser.overhear
            mote.member.schedule.pick = chooser.pick_among

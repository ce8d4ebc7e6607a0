"""Flashes many boards at once, in stages, so that the user is asked once for all of them."""

import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from motewise_host.boards import bundle, heap
from motewise_host.config import hardware, naming
from motewise_host.config.fleet_file import Fleet
from motewise_host.config.key import Secrets
from motewise_host.config.naming import Binding
from motewise_host.flash import payload, view
from motewise_host.flash.target import Target
from motewise_host.text import terminal
from motewise_sim.errors import InputError, JobError


@dataclass(frozen=True)
class Wishes:
    confirm: Callable[[str], bool]
    image: Path | None = None
    reinstall: bool = False
    name: str | None = None
    left_out: Collection[str] = ()  # chips that get nothing


class Job:
    def __init__(self, fleet: Fleet, ports: list[str], wishes: Wishes) -> None:
        self.fleet = fleet
        self._wishes = wishes
        self._user_files = payload.user_files(fleet)
        self._cancel = threading.Event()
        self._bindings: dict[Target, Binding] = {}
        self.targets = [Target(port, self._cancel) for port in ports]

    @property
    def going(self) -> list[Target]:
        return [target for target in self.targets if not target.error]

    def run(self, keys: Secrets, before_writing: Callable[[], None] = lambda: None) -> None:
        try:
            self._all_at_once(Target.connect, self.going)
            self._install_micropython()
            self._leave_out()
            self._refuse_twins()
            self._name_and_set_up()
            own = self._user_files | payload.program_files(self._user_files)
            arches = {target.arch for target in self.going}
            code = {arch: bundle.build(arch) | bundle.guard(arch) | own for arch in arches}
            self._all_at_once(lambda target: target.compare(code[target.arch], keys), self.going)
            self._ask_about_foreign_files()
            self._ask_about_losses()
            if self.going:
                before_writing()
            bindings = [self._bindings[t] for t in self.going if t in self._bindings]
            self.fleet = naming.bind(self.fleet, bindings)
            self._all_at_once(Target.copy_and_start, self.going)
        finally:
            self._cancel.clear()
            with ThreadPoolExecutor(len(self.targets) or 1) as pool:
                list(pool.map(Target.release, self.targets))

    def _install_micropython(self) -> None:
        expected = hardware.board_of(self.fleet, self._wishes.name)
        steps = {}
        for target in self.going:
            if not target.has_micropython or (self._wishes.reinstall and target.chip != "unix"):
                with _alone(target):
                    steps[target] = partial(target.install, target.profile(expected))
        listed = ", ".join(f"{target.port} ({target.chip})" for target in steps)
        question = f"Installing MicroPython erases what is on {listed}. Go on?"
        if steps and not self._wishes.confirm(question):
            for target in steps:
                target.error = "not erased; --yes allows installing MicroPython"
        chosen = [target for target in self.going if target in steps]
        self._all_at_once(lambda target: steps[target](self._wishes.image), chosen)

    def _leave_out(self) -> None:
        for target in self.going:
            if target.identity.chip_id.lower() in self._wishes.left_out:
                target.release()
                self.targets.remove(target)
        if not self.targets:
            raise JobError("only boards that are left out are attached")

    def _refuse_twins(self) -> None:
        first: dict[str, Target] = {}
        for target in self.going:
            if (other := first.setdefault(target.identity.chip_id, target)) is not target:
                target.error = f"it has the same chip id as {other.port}; a fleet can use only one"

    def _name_and_set_up(self) -> None:
        for target in self.going:
            with _alone(target):
                known = naming.name_of(self.fleet, target.identity.chip_id)
                taken = [other.name for other in self.going]
                name = self._wishes.name or known or naming.free_name(self.fleet, taken)
                expected = hardware.board_of(self.fleet, name)
                board = target.profile(expected)
                try:
                    target.setup = hardware.setup(self.fleet, name, board)
                    heap.require_fit(target.setup)
                except InputError as error:
                    raise JobError(f"as {board.title}: {error}") from None
                target.check_micropython()
                if name != known:
                    self._ask_about_takeover(name)
                if name != known or board is not expected:
                    other_kind = None if board is expected else board.name
                    self._bindings[target] = Binding(name, target.identity.chip_id, other_kind)
                target.name = name

    def _ask_about_takeover(self, name: str) -> None:
        mote = self.fleet.file.motes.get(name)
        if (
            mote
            and mote.chip
            and not self._wishes.confirm(f"{name} is chip {mote.chip}. Replace it?")
        ):
            raise JobError(f"{name} is another board's name; --yes lets this one take it over")

    def _ask_about_foreign_files(self) -> None:
        touched = [target for target in self.going if target.plan.foreign]
        for target in touched:
            terminal.note(f"{target.port} has its own {', '.join(target.plan.foreign)}.")
        if touched and not self._wishes.confirm("Replace these, and keep each as NAME.old?"):
            for target in touched:
                target.error = f"it has its own {target.plan.foreign[0]}; --yes replaces that"

    def _ask_about_losses(self) -> None:
        losses = {target: " and ".join(target.losses) for target in self.going if target.losses}
        for target, loss in losses.items():
            terminal.note(f"With these features, {target.name} loses {loss}.")
        if losses and not self._wishes.confirm("Flash, and learn that afresh?"):
            for target, loss in losses.items():
                target.error = f"it would lose {loss}; --yes allows that"

    def _all_at_once(self, step: Callable[[Target], None], targets: list[Target]) -> None:
        def attempt(target: Target) -> None:
            with _alone(target):
                step(target)

        if not targets:
            return
        with view.live(self.targets), ThreadPoolExecutor(len(targets)) as pool:
            try:
                attempts = [pool.submit(attempt, target) for target in targets]
                wait(attempts)
            except BaseException:
                self._cancel.set()
                raise
        for finished in attempts:
            finished.result()


@contextmanager
def _alone(target: Target) -> Iterator[None]:
    """One board's failure is that board's only."""
    try:
        yield
    except (JobError, OSError) as error:
        target.error = str(error)

import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from motewise_host.deliver import courier, dispatcher
from motewise_host.log import database
from motewise_host.log.writer import LogWriter
from motewise_host.monitor import events
from motewise_host.monitor.state import Incident, Mote


@pytest.fixture
def event():
    def make(kind="alarm", mote="shed", detail="it is cold", ago_s=0, **more):
        who = Mote(uuid.uuid5(uuid.NAMESPACE_DNS, mote).hex[:8], mote) if mote else None
        return events.as_json(Incident(kind, who, detail), time.time() - ago_s) | more

    return make


@pytest.fixture
def monitor(run, monkeypatch):
    """A run of the monitor with no ports and short back-offs, which gives its way to log events."""
    monkeypatch.setattr(courier, "FIRST_GAP_S", 0.01)
    monkeypatch.setattr(courier, "LONGEST_GAP_S", 0.05)
    monkeypatch.setattr(dispatcher, "TAKEOVER_S", 0)
    monkeypatch.setattr(dispatcher, "FAREWELL_S", 60)

    @contextmanager
    def running(*destinations):
        path = Path("fleet.db")
        with (
            database.opened(path, "rwc") as db,
            dispatcher.Dispatcher(db, path, destinations) as outlet,
        ):

            def tell(*told, is_repeat=False):
                with LogWriter(db).transaction():
                    for each in told:
                        outlet.tell(each, is_repeat)
                outlet.committed()

            tell.unlogged = outlet.tell_unlogged
            yield tell

    return running

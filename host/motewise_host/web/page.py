"""The outlet that serves the page, from a thread of its own."""

import asyncio
import gc
import logging
import threading
from pathlib import Path
from typing import Self

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from motewise_host.monitor.outlet import Outlet, Picture
from motewise_host.web import address, guard
from motewise_host.web.server import Server

FAREWELL_S = 0.2
# Each connection leaves cycles behind. Commands put off collecting them, to start quickly.
COLLECT_AFTER_OBJECTS = 2000


class Page(Outlet):
    name = "web"
    shows = True

    def __init__(self, where: str, log: Path, fleet_file: Path | None) -> None:
        """Takes the port at once, so that a bad one stops the monitor before it starts."""
        super().__init__()
        self._listener = address.listen(where)
        self._log = log
        self._server = Server(self, log, fleet_file)
        self._stopping = asyncio.Event()

    def __enter__(self) -> Self:
        host, port = self._listener.getsockname()[:2]
        token_file = Path(f"{self._log}-token")
        app = self._server.application(guard.guard(guard.token_in(token_file), host, port))
        gc.set_threshold(COLLECT_AFTER_OBJECTS)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, args=(app,), daemon=True)
        self._thread.start()
        needs = "" if address.is_loopback(host) else f" and asks for the token in {token_file}"
        self.remarks.append(f"the page is at {address.url(self._listener)}{needs}")
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        self._loop.close()

    def show(self, picture: Picture) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._server.show, picture)

    def _run(self, app: web.Application) -> None:
        self._loop.run_until_complete(self._serve(app))

    async def _serve(self, app: web.Application) -> None:
        logger = logging.Logger(self.name)
        logger.addFilter(self._remark_on)
        runner = web.AppRunner(app, logger=logger, access_log=None, shutdown_timeout=FAREWELL_S)
        await runner.setup()
        await web.SockSite(runner, self._listener).start()
        await self._stopping.wait()
        await runner.cleanup()

    def _remark_on(self, record: logging.LogRecord) -> bool:
        """In place of aiohttp's tracebacks, which may quote a request with its token."""
        error = record.exc_info and record.exc_info[1]
        if record.levelno >= logging.ERROR and not isinstance(error, HttpProcessingError | OSError):
            self.remarks.append(f"a request failed with {type(error).__name__}")
        return False

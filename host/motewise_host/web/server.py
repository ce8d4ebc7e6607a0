"""The page's routes. All here runs in one event loop; slow reading has a thread of its own."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Middleware

from motewise_host.config import fleet_file
from motewise_host.log import database
from motewise_host.monitor.outlet import Outlet, Picture
from motewise_host.web import history, orders, scene
from motewise_host.web.guard import STATIC, add_headers
from motewise_host.web.hours import Hours
from motewise_sim.errors import InputError, JobError

MAX_VIEWERS = 100
MAX_BODY_BYTES = 1024
PING_S = 30
STALLED_S = 30  # with no picture, after which the last one is no longer served
SUM_UP_S = 600
_TROUBLES = (OSError, InputError, JobError)

Result = TypeVar("Result")


class Server:
    def __init__(self, outlet: Outlet, log: Path, fleet: Path | None) -> None:
        self._outlet, self._log, self._fleet = outlet, log, fleet
        self._hours = Hours(log)
        self._orders = orders.Orders()
        self._reader = ThreadPoolExecutor(1)
        self._setting = scene.Setting(None, log)
        self._read_setting = lru_cache(1)(self._read_fleet)
        self._picture: Picture = {}
        self._shown_at = 0.0
        self._has_picture = asyncio.Event()
        self._scene: scene.Scene | None = None  # of that picture, once somebody wants it
        self._viewers: dict[web.WebSocketResponse, asyncio.Event] = {}

    def application(self, guard: Middleware) -> web.Application:
        app = web.Application(middlewares=[guard], client_max_size=MAX_BODY_BYTES)
        app.on_response_prepare.append(add_headers)
        app.cleanup_ctx.append(self._lifetime)
        app.add_routes(
            [
                web.get("/", self._index),
                web.get("/api/live", self._live),
                web.get("/api/motes", self._motes),
                web.get("/api/motes/{mote}/history", self._history),
                web.post("/api/motes/{mote}/orders", self._order),
                web.get("/api/events", self._events),
                web.static("/static", STATIC),
            ]
        )
        return app

    def show(self, picture: Picture) -> None:
        self._picture, self._shown_at, self._scene = picture, time.monotonic(), None
        self._has_picture.set()
        for has_news in self._viewers.values():
            has_news.set()

    async def _index(self, _: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    async def _motes(self, _: web.Request) -> web.Response:
        return web.json_response((await self._current())["motes"])

    async def _events(self, _: web.Request) -> web.Response:
        return web.json_response(await self._read(history.latest_events))

    async def _history(self, request: web.Request) -> web.Response:
        name, span = (await self._mote(request))["name"], request.query.get("span", "day")
        if span not in history.SPANS:
            raise web.HTTPBadRequest(text=f"span must be one of {', '.join(history.SPANS)}")

        def read(db: sqlite3.Connection) -> dict[str, Any]:
            ready = self._hours.grow() if history.is_hourly(span) else 1
            return history.of_mote(db, self._hours, name, span, time.time()) | {"ready": ready}

        response = web.json_response(await self._read(read))
        response.enable_compression()
        return response

    async def _order(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # which no form can send
            raise web.HTTPUnsupportedMediaType(text="Send application/json.")
        mote = await self._mote(request)
        try:
            command, seconds = orders.checked(await request.json())
        except (ValueError, LookupError, RecursionError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        if not any(each["port"] for each in self._picture["motes"]):
            raise web.HTTPConflict(text="No mote is attached to pass it on.")
        order = self._orders.add(self._db, mote["id"], command, seconds, time.time())
        self._outlet.orders.append((order.text, mote["id"]))
        return web.json_response({"mote": mote["name"], "command": command}, status=202)

    async def _live(self, request: web.Request) -> web.WebSocketResponse:
        """The scene and then its changes, as long as the monitor's loop turns."""
        await self._current()
        if len(self._viewers) >= MAX_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_VIEWERS} pages are open already.")
        socket = web.WebSocketResponse(heartbeat=PING_S, max_msg_size=MAX_BODY_BYTES)
        await socket.prepare(request)
        self._viewers[socket] = has_news = asyncio.Event()
        has_news.set()  # or the page would stay empty until the next picture
        telling = asyncio.create_task(self._tell(socket, has_news))
        try:
            async for _ in socket:  # until it closes
                pass
        finally:
            telling.cancel()
            del self._viewers[socket]
        return socket

    async def _tell(self, socket: web.WebSocketResponse, has_news: asyncio.Event) -> None:
        """A slow viewer skips scenes, so nothing piles up for it."""
        told: scene.Scene = {}
        with suppress(ConnectionError):
            while True:
                await has_news.wait()
                has_news.clear()
                before, told = told, self._latest_scene()
                await socket.send_json(scene.changes(told, before) | {"now": time.time()})

    def _latest_scene(self) -> scene.Scene:
        if not self._scene:
            with suppress(OSError):
                self._read_setting(self._fleet and self._fleet.stat().st_mtime_ns)
            followed = self._orders.follow(self._db, time.time())
            self._scene = scene.compose(self._picture, self._setting, followed)
            (last,) = self._db.execute("SELECT max(id) FROM incidents").fetchone()
            self._scene["last_incident"] = last
        return self._scene

    def _read_fleet(self, _stamp: int | None) -> None:
        """The user changes the file while we run. An unsound one is ignored."""
        if self._fleet:
            with suppress(InputError):
                self._setting = scene.Setting(fleet_file.read(self._fleet), self._log)

    async def _current(self) -> Picture:
        await self._has_picture.wait()
        if time.monotonic() > self._shown_at + STALLED_S:
            raise web.HTTPServiceUnavailable(text="The monitor has stalled.")
        return self._picture

    async def _mote(self, request: web.Request) -> dict[str, Any]:
        wanted, motes = request.match_info["mote"], (await self._current())["motes"]
        for key in ("id", "name"):
            if found := [mote for mote in motes if mote[key] == wanted]:
                return found[0]
        raise web.HTTPNotFound(text="There is no such mote.")

    async def _read(self, job: Callable[[sqlite3.Connection], Result]) -> Result:
        def read() -> Result:
            with database.opened(self._log) as db:
                return job(db)

        try:
            return await asyncio.wrap_future(self._reader.submit(read))
        except _TROUBLES as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from None

    async def _sum_up(self) -> None:
        while True:
            with suppress(*_TROUBLES):  # whoever asks for a history is told
                while await asyncio.wrap_future(self._reader.submit(self._hours.grow)) < 1:
                    pass
            await asyncio.sleep(SUM_UP_S)

    async def _lifetime(self, _: web.Application) -> AsyncIterator[None]:
        with database.opened(self._log) as self._db:  # for what takes no time
            summing_up = asyncio.create_task(self._sum_up())
            yield
            summing_up.cancel()
            self._reader.shutdown(cancel_futures=True)

"""What the Set-up view asks for. Nothing here makes a result that the cell, and so the PLC, could see."""

import base64
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from aiohttp import web

from cellctl.cell.cycle import Inspector
from cellctl.cell.job import Job
from cellctl.cell.messages import Finding, Request
from cellctl.cell.record import make_record
from cellctl.cell.referencing_inspector import ReferencingInspector
from cellctl.referencing.images import Image
from cellctl.referencing.inspect import Referencer
from cellctl.settings.referencing import ReferencingRecipe
from cellctl.settings.station import NamedRecipe
from cellctl.web.access import TOKEN_HEADER, Access
from cellctl.web.background import Background
from cellctl.web.exchange import Form, Refusal, read_form
from cellctl.web.frame_quality import frame_quality
from cellctl.web.pictures import Picture, as_jpeg, picture_of
from cellctl.web.viewfinder import Viewfinder

if TYPE_CHECKING:
    from cellctl.station import Station

LIVE_GAP_S = 30.0
"""After a pause this long, the next live picture is recorded as a new action."""
TEST_SCAN_TIMEOUT_S = 30.0


class ForRecipe(Form):
    recipe: str


class SetupView:
    def __init__(
        self, station: "Station", access: Access, viewfinder: Viewfinder, background: Background
    ) -> None:
        self._station = station
        self._access = access
        self._viewfinder = viewfinder
        self._background = background
        self._twins: dict[str, Inspector] = {}
        self._watchers: dict[str, float] = {}
        self._last_live: tuple[float | None, dict[str, Any]] = None, {}
        station.cell.watch_settings(self._forget_twins)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/api/setup/live", self._live), web.post("/api/setup/test", self._test)]

    def _forget_twins(self) -> None:
        self._background.worker.run(self._twins.clear)

    async def _recipe(self, request: web.Request) -> NamedRecipe:
        name = (await read_form(request, ForRecipe)).recipe
        if recipe := self._station.settings.recipe_named(name):
            return recipe
        raise Refusal("There is no such recipe", HTTPStatus.NOT_FOUND)

    async def _live(self, request: web.Request) -> web.Response:
        name = (await self._recipe(request)).inspection
        inspector = self._station.inspectors[name]
        if not isinstance(inspector, ReferencingInspector):
            raise Refusal("A Gocator gives no live picture; take a test scan")
        now, watcher = time.monotonic(), request.headers[TOKEN_HEADER]
        self._watchers = {token: seen for token, seen in self._watchers.items() if now - seen < LIVE_GAP_S}
        if watcher not in self._watchers:
            await self._access.record(request, "live picture", inspection=name)
        self._watchers[watcher] = now
        shot = await self._viewfinder.shot(name, inspector)
        taken, shown = self._last_live
        if taken != shot.taken:
            shown = await self._background.run(_shown_frame, shot.pixels)
            self._last_live = shot.taken, shown
        return web.json_response(
            shown | {"note": shot.borrowed_because, "age_s": time.monotonic() - shot.taken}
        )

    async def _test(self, request: web.Request) -> web.Response:
        named = await self._recipe(request)
        await self._access.record(request, "test shot", recipe=named.name)
        twin = await self._background.run(self._twin, named.inspection)
        job, note, taken = Job(Request()), "", datetime.now(UTC)
        if isinstance(twin, ReferencingInspector):
            assert isinstance(named.settings, ReferencingRecipe)
            shot = await self._viewfinder.shot(named.inspection, twin)
            taken = datetime.now(UTC) - timedelta(seconds=time.monotonic() - shot.taken)
            outcome = await self._background.run(
                twin.referencer.inspect, shot.pixels, named.settings, twin.camera.serial
            )
            finding, note = twin.finding(outcome, shot.pixels), shot.borrowed_because
            shown = await self._background.run(_shown_frame, shot.pixels)
        else:
            scanning = partial(twin.inspect, job, named, TEST_SCAN_TIMEOUT_S)
            finding = await self._viewfinder.borrow(named.inspection, scanning)
            shown = await self._background.run(_shown_scan, finding)
        context: dict[str, Any] = {
            "kind": self._station.settings.inspections[named.inspection].kind,
            "versions": {},
        }
        result = make_record(job, finding, taken, context) | {"published": False}
        return web.json_response(shown | {"note": note, "result": result})

    def _twin(self, name: str) -> Inspector:
        """Blocks. The same device, but a model and a thread of its own, for which no request ever waits."""
        if name not in self._twins:
            original, worker = self._station.inspectors[name], self._background.worker
            settings = self._station.settings.inspections[name]
            if settings.kind == "referencing":
                assert isinstance(original, ReferencingInspector)
                referencer = Referencer(settings)
                self._twins[name] = ReferencingInspector(
                    referencer, original.camera, original.supervisor, worker
                )
            else:
                from cellctl.cell.forming_inspector import FormingInspector
                from cellctl.forming.inspect import FormingJudge

                assert isinstance(original, FormingInspector)
                judge = FormingJudge(settings)
                self._twins[name] = FormingInspector(
                    judge, original.gocator, original.supervisor, worker, None
                )
        return self._twins[name]


def _shown_frame(pixels: Image) -> dict[str, Any]:
    return {"picture": _inline(pixels), "frame_px": pixels.shape[::-1], "quality": frame_quality(pixels)}


def _shown_scan(finding: Finding) -> dict[str, Any]:
    picture = picture_of(finding)
    return {"picture": None if picture is None else _inline(picture)}


def _inline(picture: Picture) -> str:
    """Sent with its figures, so that the two always belong together."""
    return f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(picture)).decode()}"

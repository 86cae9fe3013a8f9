"""Frames and heat maps as JPEG, made only when a browser asks for one."""

import asyncio
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import cv2
from aiohttp import web
from numpy.typing import NDArray

from cellctl.cell.messages import Finding
from cellctl.records.journal import Record
from cellctl.records.pictures import pictures_of
from cellctl.referencing.images import to_bytes
from cellctl.web.background import Background
from cellctl.web.exchange import Refusal

Picture = NDArray[Any]

LONG_SIDE_PX = 1600
RECENT_FINDINGS = 2
"""Few, since each holds on to a frame or a scan."""
CACHED_PICTURES = 12
_UID = r"{uid:\d{8}T\d{6}-\d{6}-[0-9a-f]{6}}"


class Pictures:
    def __init__(self, state_dir: Path, background: Background) -> None:
        self._state_dir = state_dir
        self._background = background
        self._recent: dict[str, Finding] = {}
        self._cache: dict[str, asyncio.Task[bytes | None]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.get(f"/api/pictures/{{verdict:pass|fail|invalid}}/{_UID}", self._of_record)]

    def recorded(self, record: Record, finding: Finding) -> None:
        if finding.evidence:
            self._recent[record["uid"]] = finding
            _keep_newest(self._recent, RECENT_FINDINGS)

    async def respond(self, key: str, draw: Callable[[], Picture | None]) -> web.Response:
        """However many browsers ask, the picture under this key is drawn once."""
        if key not in self._cache:
            self._cache[key] = asyncio.create_task(self._background.run(_draw_jpeg, draw))
            _keep_newest(self._cache, CACHED_PICTURES)
        jpeg = None
        try:
            jpeg = await asyncio.shield(self._cache[key])
        finally:
            if jpeg is None:
                self._cache.pop(key, None)
        if jpeg is None:
            raise Refusal("No picture was kept", HTTPStatus.NOT_FOUND)
        return web.Response(body=jpeg, content_type="image/jpeg")

    async def _of_record(self, request: web.Request) -> web.Response:
        verdict, uid = request.match_info["verdict"], request.match_info["uid"]
        if finding := self._recent.get(uid):
            return await self.respond(uid, partial(picture_of, finding))
        return await self.respond(uid, partial(self._from_disk, verdict, uid))

    def _from_disk(self, verdict: str, uid: str) -> Picture | None:
        files = (file for file in pictures_of(self._state_dir, verdict, uid) if file.suffix == ".png")
        return next(map(_read, files), None)


def picture_of(finding: Finding) -> Picture | None:
    """Evidence that is a picture has `pixels`, and may draw them only now."""
    pictures = (getattr(evidence, "pixels", None) for evidence in finding.evidence.values())
    return next((picture for picture in pictures if picture is not None), None)


def as_jpeg(picture: Picture) -> bytes:
    """Shrunk by a whole factor, which is quick and keeps edges clean."""
    factor = -(-max(picture.shape) // LONG_SIDE_PX)
    if factor > 1:
        picture = cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", to_bytes(picture), [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _draw_jpeg(draw: Callable[[], Picture | None]) -> bytes | None:
    picture = draw()
    return None if picture is None else as_jpeg(picture)


def _read(file: Path) -> Picture | None:
    return cv2.imread(str(file), cv2.IMREAD_UNCHANGED)


def _keep_newest(items: dict[str, Any], count: int) -> None:
    while len(items) > count:
        del items[next(iter(items))]

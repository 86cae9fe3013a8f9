"""Alarms and master-part checks, as the page shows and works them."""

from datetime import datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from aiohttp import web

from cellctl.cell.cell import NotReadyError
from cellctl.web.access import Access
from cellctl.web.exchange import Form, Refusal, read_form
from cellctl.web.viewfinder import check_trigger

if TYPE_CHECKING:
    from cellctl.station import Station


class ForAlarm(Form):
    key: str


class ForMaster(Form):
    name: str


class ApprovalView:
    def __init__(self, station: "Station", access: Access) -> None:
        self._station = station
        self._access = access

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/alarms/acknowledge", self._acknowledge),
            web.post("/api/masters/check", self._check),
        ]

    async def _acknowledge(self, request: web.Request) -> web.Response:
        key, alarms = (await read_form(request, ForAlarm)).key, self._station.alarms
        if key not in alarms.active:
            raise Refusal("That alarm has already ended")
        user = await self._access.record(request, "alarm acknowledged", alarm=alarms.active[key].text)
        if key in alarms.active:
            alarms.acknowledge(key, user)
        return web.json_response({})

    async def _check(self, request: web.Request) -> web.Response:
        name, settings = (await read_form(request, ForMaster)).name, self._station.settings
        if name not in settings.masters:
            raise Refusal("There is no such master part", HTTPStatus.NOT_FOUND)
        recipe = settings.recipe_named(settings.masters[name].recipe)
        assert recipe is not None
        check_trigger(settings.inspections[recipe.inspection])
        user = await self._access.record(request, "master check", master=name)
        try:
            finding = (await self._station.master.check(name, user)).finding
        except NotReadyError as error:
            raise Refusal(f"The check cannot start now. {error}") from None
        if (is_good := finding.particulars.get("master", {}).get("good")) is None:
            raise Refusal(f"The check was not made, and does not count: {finding.detail}")
        return web.json_response({"good": is_good, "detail": finding.detail})


def approval_state(station: "Station") -> dict[str, Any]:
    master = station.master
    return {
        "alarms": [
            {
                "key": alarm.key,
                "text": alarm.text,
                "advice": alarm.advice,
                "acknowledged_by": alarm.acknowledged_by,
            }
            for alarm in station.alarms.active.values()
        ],
        "masters": [
            {
                "name": name,
                "last_good": _iso_time(state.last_good),
                "due": _iso_time(master.due(name)),
                "failure": state.failure,
            }
            for name, state in master.states.items()
        ],
        "last_good_master_check": _iso_time(master.last_good),
    }


def _iso_time(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="milliseconds") if moment else None

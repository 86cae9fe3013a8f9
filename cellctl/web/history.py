"""What the History view asks for: searches, whole records, control charts and CSV."""

import io
from datetime import UTC, datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated, Any, Literal

from aiohttp import web
from pydantic import AwareDatetime, Field

from cellctl.records.attachments import attachments
from cellctl.records.history import Search, fields_of
from cellctl.records.journal import reading
from cellctl.records.selection import record_texts
from cellctl.records.spreadsheet import write_csv
from cellctl.settings.base import Recipe
from cellctl.settings.forming import FormingRecipe
from cellctl.settings.referencing import ReferencingRecipe
from cellctl.web.background import Background
from cellctl.web.control_charts import QUANTITIES, control_chart
from cellctl.web.exchange import Paging, Refusal, read_form

if TYPE_CHECKING:
    from cellctl.station import Station

PAGE = 50
CHART_SEARCH_DEPTH = 1000
CSV_ROWS_AT_ONCE = 200
_MASTER = "request.master_check"
_LISTED = ("time", "request_id", "job_id", "recipe", "verdict", "reason", "manual", _MASTER, *QUANTITIES)

Moment = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), le=datetime(9000, 1, 1, tzinfo=UTC))
]


class Query(Paging):
    serial: str = ""
    verdict: Literal["", "pass", "fail", "invalid"] = ""
    reason: str = ""
    since: Moment | None = None
    until: Moment | None = None
    recipe: str = ""
    """For the charts only, which must not mix recipes."""

    @property
    def search(self) -> Search:
        return Search(self.serial.strip(), self.verdict, self.reason, self.since, self.until)


class HistoryView:
    def __init__(self, station: "Station", searches: Background, lookups: Background) -> None:
        """The Now view's `lookups` must not queue behind anyone's `searches`."""
        self._station = station
        self._state_dir = station.state_dir
        self._searches = searches
        self._lookups = lookups

    @property
    def _recipes(self) -> dict[str, Recipe]:
        return {recipe.name: recipe.settings for recipe in self._station.settings.recipes()}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/records", self._list),
            web.get(r"/api/records/{id:[0-9]{1,18}}", self._show),
            web.get("/api/records.csv", self._download, allow_head=False),
            web.get("/api/charts", self._chart),
            web.get("/api/envelopes/{recipe}", self._show_envelope),
        ]

    async def _list(self, request: web.Request) -> web.Response:
        query = await read_form(request, Query)
        rows = await self._searches.run(self._rows, query, PAGE + 1)
        return web.json_response({"rows": rows[::-1][:PAGE], "more": len(rows) > PAGE})

    def _rows(self, query: Query, limit: int) -> list[dict[str, Any]]:
        with reading(self._state_dir) as journal:
            return fields_of(journal, query.search.newest(journal, limit, query.before), _LISTED)

    async def _show(self, request: web.Request) -> web.Response:
        text = await self._lookups.run(self._record_text, int(request.match_info["id"]))
        if text is None:
            raise Refusal("There is no such record", HTTPStatus.NOT_FOUND)
        return web.json_response(text=text)

    def _record_text(self, record_id: int) -> str | None:
        with reading(self._state_dir) as journal, attachments(self._state_dir) as attached:
            return next(record_texts(journal, [record_id], attached), None)

    async def _chart(self, request: web.Request) -> web.Response:
        return web.json_response(await self._searches.run(self._charts, await read_form(request, Query)))

    def _charts(self, query: Query) -> dict[str, Any]:
        found = self._rows(query, CHART_SEARCH_DEPTH)
        rows = [row for row in found if row["recipe"] and row["published"] and not row[_MASTER]]
        recipes = list(dict.fromkeys(row["recipe"] for row in reversed(rows)))
        name = query.recipe if query.recipe in recipes else next(iter(recipes), "")
        rows = [row for row in rows if row["recipe"] == name]
        charts = [chart for path in QUANTITIES if (chart := control_chart(rows, path))]
        recipe = self._recipes.get(name)
        if charts and isinstance(recipe, ReferencingRecipe) and recipe.diameter_mm:
            reach_mm = recipe.diameter_tolerance_mm
            charts[0]["tolerance"] = recipe.diameter_mm - reach_mm, recipe.diameter_mm + reach_mm
        return {"recipe": name, "recipes": recipes, "charts": charts}

    async def _show_envelope(self, request: web.Request) -> web.Response:
        name, process = request.match_info["recipe"], self._station.process
        recipe = self._recipes.get(name)
        if not (process and isinstance(recipe, FormingRecipe)):
            return web.json_response(None)
        envelope = process.envelope(name, recipe.process)
        curves = ("position_mm", "lower_kn", "upper_kn")
        return web.json_response(
            envelope and {curve: getattr(envelope, curve).round(3).tolist() for curve in curves}
        )

    async def _download(self, request: web.Request) -> web.StreamResponse:
        """A piece at a time, so that a stalled download holds no thread and no transaction."""
        search = (await read_form(request, Query)).search
        text, after_id = await self._searches.run(self._csv_piece, search, 0)
        name = f"{self._station.settings.name}-{datetime.now(UTC).astimezone():%Y%m%d-%H%M}.csv"
        response = web.StreamResponse(headers={"Content-Disposition": f'attachment; filename="{name}"'})
        response.content_type, response.charset = "text/csv", "utf-8"
        await response.prepare(request)
        await response.write(text.encode("utf-8-sig"))
        while after_id:
            text, after_id = await self._searches.run(self._csv_piece, search, after_id)
            await response.write(text.partition("\n")[2].encode())
        await response.write_eof()
        return response

    def _csv_piece(self, search: Search, after_id: int) -> tuple[str, int]:
        """With a header, and the id to go on from: 0 at the end."""
        text = io.StringIO()
        with reading(self._state_dir) as journal, attachments(self._state_dir) as attached:
            ids = search.oldest(journal, CSV_ROWS_AT_ONCE, after_id)
            write_csv(self._station.settings, journal, ids, attached, text)
        return text.getvalue(), ids[-1] if len(ids) == CSV_ROWS_AT_ONCE else 0

"""Logging in and out, and the record of what each person did."""

import hmac
import secrets
import sqlite3
import time
from collections import deque
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any

import structlog
from aiohttp import web

from cellctl.errors import CellctlError
from cellctl.records.actions import ActionLog
from cellctl.settings.web import WebSettings
from cellctl.web.exchange import Form, Paging, Refusal, read_form
from cellctl.web.logins import Logins, plain_name
from cellctl.worker import Worker

log = structlog.get_logger()

TOKEN_HEADER = "X-Cellctl-Token"
MOST_FAILURES = 5
MOST_FAILURES_IN_ALL = 30
FAILURES_COUNT_FOR_S = 60.0
MOST_SESSIONS = 200
REREAD_LOGINS_S = 1.0
ACTIONS_PAGE = 50


@dataclass(frozen=True)
class Session:
    user: str
    password_hash: str
    ends: float
    token: str = field(default_factory=secrets.token_urlsafe)
    """Every action repeats it in a header, which another site can neither read nor set."""


class Credentials(Form):
    name: str
    password: str


class Access:
    def __init__(self, settings: WebSettings, station_name: str, state_dir: Path) -> None:
        self._settings = settings
        # Browsers share cookies between the ports of one host.
        self._cookie = f"cellctl-{station_name}"
        self._logins = Logins(state_dir)
        self._actions = ActionLog(state_dir)
        self._disk = Worker("page actions", limit_s=None)
        self._hashing = Worker("page passwords", limit_s=None)
        self._sessions: dict[str, Session] = {}
        self._attempts: deque[tuple[float, str]] = deque(maxlen=MOST_FAILURES_IN_ALL)
        self._hashes: dict[str, str] = {}
        self._hashes_read = -REREAD_LOGINS_S

    @property
    def users(self) -> set[str]:
        """Those who are logged in."""
        return {session.user for session in self._sessions.values() if session.ends > time.monotonic()}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/session", self._show_session),
            web.post("/api/login", self._log_in),
            web.post("/api/logout", self._log_out),
            web.get("/api/actions", self._list_actions),
        ]

    def close(self) -> None:
        self._disk.run(self._actions.close).add_done_callback(lambda closing: closing.exception())
        self._disk.close()
        self._hashing.close()

    async def session_of(self, request: web.Request) -> Session | None:
        """It ends with its time, and when its login is removed or given another password."""
        key = request.cookies.get(self._cookie, "")
        if (session := self._sessions.get(key)) is None:
            return None
        hashes = await self._current_hashes()
        if session.ends > time.monotonic() and hashes.get(session.user) == session.password_hash:
            return session
        self._sessions.pop(key, None)
        return None

    async def admit(self, request: web.Request, to_act: bool) -> None:
        session = await self._required_session(request)
        if to_act and not is_same_secret(request.headers.get(TOKEN_HEADER, ""), session.token):
            raise Refusal("This page belongs to an earlier login; load it again", HTTPStatus.FORBIDDEN)

    async def record(self, request: web.Request, action: str, /, **particulars: Any) -> str:
        """Call it before acting: what cannot be recorded is not done. Gives the user's name."""
        session = await self._required_session(request)
        await self._record(session.user, request, action, particulars)
        return session.user

    async def _required_session(self, request: web.Request) -> Session:
        if (session := await self.session_of(request)) is None:
            raise Refusal("Log in first", HTTPStatus.UNAUTHORIZED)
        return session

    async def _record(self, user: str, request: web.Request, action: str, facts: dict[str, Any]) -> None:
        try:
            await self._disk.run(self._actions.add, user, request.remote or "", action, facts)
        except (sqlite3.Error, OSError, CellctlError) as error:
            raise Refusal(
                f"Not done, since it cannot be recorded: {error}", HTTPStatus.SERVICE_UNAVAILABLE
            ) from error
        log.info("operator action", user=user, action=action)

    async def _current_hashes(self) -> dict[str, str]:
        if time.monotonic() - self._hashes_read >= REREAD_LOGINS_S:
            self._hashes = await self._disk.run(self._logins.read)
            self._hashes_read = time.monotonic()
        return self._hashes

    async def _show_session(self, request: web.Request) -> web.Response:
        return await self._describe(await self.session_of(request))

    async def _describe(self, session: Session | None) -> web.Response:
        return web.json_response(
            {
                "user": session and session.user,
                "token": session and session.token,
                "has_logins": bool(await self._current_hashes()),
            }
        )

    async def _log_in(self, request: web.Request) -> web.Response:
        given = await read_form(request, Credentials)
        attempt = self._count_attempt(request.remote or "")
        user = plain_name(given.name)
        password_hash = await self._hashing.run(self._logins.check, user, given.password)
        self._hashes_read = -REREAD_LOGINS_S
        if password_hash is None:
            # What was typed as an unknown name may well be a password.
            known = user if user in await self._current_hashes() else ""
            await self._record(known, request, "failed login", {})
            raise Refusal("The name or the password is wrong", HTTPStatus.UNAUTHORIZED)
        if attempt in self._attempts:
            self._attempts.remove(attempt)
        await self._record(user, request, "login", {})
        return await self._start_session(request, user, password_hash)

    async def _start_session(self, request: web.Request, user: str, password_hash: str) -> web.Response:
        self._sessions.pop(request.cookies.get(self._cookie, ""), None)
        if len(self._sessions) >= MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        key = secrets.token_urlsafe()
        self._sessions[key] = Session(
            user, password_hash, time.monotonic() + self._settings.login_hours * 3600
        )
        response = await self._describe(self._sessions[key])
        is_encrypted = request.secure or request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(self._cookie, key, httponly=True, samesite="Strict", secure=is_encrypted)
        return response

    def _count_attempt(self, address: str) -> tuple[float, str]:
        """An attempt counts as a failure until it succeeds, so that guesses cannot queue up."""
        now = time.monotonic()
        recent = [by for at, by in self._attempts if now - at < FAILURES_COUNT_FOR_S]
        is_flooded = len(recent) >= MOST_FAILURES_IN_ALL and address not in ("127.0.0.1", "::1")
        if recent.count(address) >= MOST_FAILURES or is_flooded:
            raise Refusal("Too many failed logins; wait a minute", HTTPStatus.TOO_MANY_REQUESTS)
        self._attempts.append((now, address))
        return now, address

    async def _log_out(self, request: web.Request) -> web.Response:
        try:
            await self.record(request, "logout")
        finally:
            self._sessions.pop(request.cookies.get(self._cookie, ""), None)
        response = await self._describe(None)
        response.del_cookie(self._cookie)
        return response

    async def _list_actions(self, request: web.Request) -> web.Response:
        paging = await read_form(request, Paging)
        actions = await self._disk.run(self._actions.newest, paging.before, ACTIONS_PAGE + 1)
        return web.json_response({"rows": actions[:ACTIONS_PAGE], "more": len(actions) > ACTIONS_PAGE})


def is_same_secret(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())

"""One session of a gate."""

from typing import Any, cast
from urllib.parse import quote

from .api import Api
from .models import Collected, Decision, Report, ScopeBegun, StagedJob, View


class Session:
    """`view` is the session as it was when this was made, with its `proxy`, `ca` and `cdp_url`."""

    def __init__(self, api: Api, view: View) -> None:
        self._api = api
        self.view = view
        self.id = view["id"]

    def _call(self, method: str, action: str, body: object = None) -> Any:
        return self._api.call(method, f"/v1/sessions/{quote(self.id, safe='')}/{action}", body)

    def mark(self, mark: str | None) -> None:
        """Names the action that is about to happen. `None` clears the name."""
        self._call("PUT", "mark", {"mark": mark})

    def collect(
        self, *, after: int | None = None, settle: bool = True, wait_ms: int = 0, scope: str | None = None
    ) -> Collected:
        """The writes that have changed since the last call, once those on their way have arrived."""
        body = {"after": after, "settle": settle, "wait_ms": wait_ms, "scope": scope}
        return cast(Collected, self._call("POST", "collect", body))

    def begin_scope(self, worker: str, name: str | None = None, *, simulate: bool = False) -> ScopeBegun:
        """Ends a worker's scope, and begins its next."""
        return cast(
            ScopeBegun, self._call("POST", "scopes", {"worker": worker, "name": name, "simulate": simulate})
        )

    def job(self, *, end: bool = True) -> StagedJob:
        """In a session that stages: ends the work, so that no write can join the job, and lists the job."""
        return cast(StagedJob, self._call("POST", "job", {"end": end}))

    def approve(self) -> list[Decision]:
        """Approves all that is held or staged now. One that can't be approved has an `error` in its result."""
        return cast(list[Decision], self._call("POST", "approve")["results"])

    def deny(self) -> list[Decision]:
        return cast(list[Decision], self._call("POST", "deny")["results"])

    def report(self) -> Report:
        return cast(Report, self._call("GET", "report"))

    def close(self) -> Report:
        """Waits for an approved job to be applied, and ends the session and its browser."""
        return cast(Report, self._call("POST", "close"))

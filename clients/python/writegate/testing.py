"""The writes of one test, and what the test can assert of them."""

import difflib
import re
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from .api import GateError
from .models import ScopeBegun, Write
from .session import Session
from .writes import Wanted, describe, got_not_sent_page, is_work, matches


class TestGate:
    """What goes through `proxy` belongs to the test, from a client of its own too."""

    __test__ = False

    def __init__(self, session: Session, scope: ScopeBegun, snapshot_file: Path, updates: bool) -> None:
        self.proxy = scope["proxy"]
        self._session, self._scope = session, scope
        self._snapshot_file, self._updates = snapshot_file, updates
        self._snapshots = 0
        self._seen: set[str] = set()

    def writes(self) -> list[Write]:
        """This test's writes of the work, in order, once those on their way have arrived."""
        return self._see(self._collect(settle=True))

    def assert_blocked(
        self,
        *,
        method: str | None = None,
        url: str | re.Pattern[str] | None = None,
        fields: Mapping[str, Wanted] | None = None,
        timeout: float = 5,
    ) -> Write:
        """Waits up to `timeout` seconds for a blocked write that fits.

        A string for `url` is the whole URL or its path, with or without the query.
        """
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while True:
            writes = self._collect(settle=True)
            found = [
                it for it in writes if it["state"] == "blocked" and matches(it, method, url, fields or {})
            ]
            if found:
                return self._see(found)[0]
            if time.monotonic() >= deadline:
                parts = {"method": method, "url": url, "fields": fields}
                wanted = {name: part for name, part in parts.items() if part is not None}
                raise AssertionError(
                    f"no blocked write is like {wanted}. The test's writes:\n{describe(writes)}"
                )

    def assert_no_writes(self) -> None:
        __tracebackhide__ = True
        if writes := self.writes():
            raise AssertionError(f"expected no writes. The test's writes:\n{describe(writes)}")

    def snapshot(self, *, ignore: Collection[str] = ()) -> str:
        """The writes as text that is the same on each run."""
        return describe(self.writes(), ignore)

    def assert_snapshot(self, *, ignore: Collection[str] = ()) -> None:
        """Compares `snapshot()` with the test's file, which `--writegate-update-snapshots` writes."""
        __tracebackhide__ = True
        self._snapshots += 1
        file = self._snapshot_file.with_name(f"{self._snapshot_file.name}-{self._snapshots}.txt")
        actual, remedy = self.snapshot(ignore=ignore), "--writegate-update-snapshots writes it"
        if self._updates:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(actual, encoding="utf-8")
        elif not file.exists():
            raise AssertionError(f"there is no snapshot {file}; {remedy}. The test's writes:\n{actual}")
        elif (kept := file.read_text(encoding="utf-8-sig").rstrip("\n")) != actual.rstrip("\n"):
            lines = difflib.unified_diff(
                kept.splitlines(), actual.splitlines(), str(file), "now", lineterm=""
            )
            raise AssertionError(f"the writes differ from the snapshot; {remedy} anew:\n" + "\n".join(lines))

    def _assert_aware(self) -> None:
        __tracebackhide__ = True
        missed = [
            it for it in self._collect(settle=False) if got_not_sent_page(it) and it["id"] not in self._seen
        ]
        if missed:
            remedy = "Expect it with `gate.assert_blocked(…)`, or let it pass by a rule"
            raise AssertionError(
                f'the test went on from writegate\'s "Not sent" page. {remedy}:\n{describe(missed)}'
            )

    def _collect(self, *, settle: bool) -> list[Write]:
        news = self._session.collect(scope=self._scope["id"], after=self._scope["seq"], settle=settle)
        if (state := news["session"]["state"]) != "open":
            raise GateError("session_ended", f"the gate's session has ended ({state})")
        return [write for write in news["writes"] if is_work(write)]

    def _see(self, writes: list[Write]) -> list[Write]:
        self._seen.update(write["id"] for write in writes)
        return writes

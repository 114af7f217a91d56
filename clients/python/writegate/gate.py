"""A running gate."""

import atexit
import os
from subprocess import Popen
from typing import Self, cast
from urllib.parse import quote

from .api import Api, GateError
from .binary import background, command
from .models import Mode, Write
from .session import Session

Path = str | os.PathLike[str]


class Gate:
    """`api` is for any route that has no method here. As a context manager, it ends with `stop()`."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self._daemon: Popen[bytes] | None = None

    @classmethod
    def connect(cls, url: str | None = None, token: str | None = None) -> Self:
        """Finds the gate that is running, as the command line does.

        The token is `WRITEGATE_TOKEN`, or else the approver's, from the home.
        """
        url = url or os.environ.get("WRITEGATE_URL", "")
        token = token or os.environ.get("WRITEGATE_TOKEN", "")
        if url and token:
            return cls(Api(url, token))
        found = command(["token", "show"], {"WRITEGATE_URL": url, "WRITEGATE_TOKEN": token})
        if not found["url"]:
            raise GateError("unreachable", "no gate is running; use Gate.start(), or run `writegate serve`")
        return cls(Api(found["url"], found["token"]))

    @classmethod
    def start(cls) -> Self:
        """Starts a daemon, which lasts until `stop()` or until this process exits."""
        daemon, ready = background(["serve", "--json"])
        atexit.register(daemon.terminate)
        gate = cls.connect(ready["url"])
        gate._daemon = daemon
        return gate

    def stop(self) -> None:
        """Closes the sessions of a daemon that `start()` started, and ends it."""
        if daemon := self._daemon:
            self._daemon = None
            daemon.terminate()
            daemon.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def open(
        self,
        *,
        mode: Mode = "rehearse",
        policy: Path | None = None,
        no_browser: bool = False,
        headless: bool = False,
        url: str | None = None,
        profile: Path | None = None,
        simulate: bool = False,
        stage: bool = False,
        page_notice: bool = False,
        ask_timeout: int | None = None,
        commit: Path | None = None,
        task: str | None = None,
    ) -> Session:
        """Takes the options of `writegate session open`, which it runs: that reads a policy's files."""
        switches = {"no-browser": no_browser, "headless": headless, "simulate": simulate, "stage": stage}
        switches["page-notice"] = page_notice
        paths = {"policy": policy, "profile": profile, "commit": commit}
        values: dict[str, object] = {"mode": mode, "url": url, "ask-timeout": ask_timeout, "task": task}
        values |= {name: os.fspath(path) for name, path in paths.items() if path is not None}
        flags = [f"--{name}" for name, is_on in switches.items() if is_on]
        flags += [f"--{name}={value}" for name, value in values.items() if value is not None]
        variables = {"WRITEGATE_URL": self.api.url, "WRITEGATE_TOKEN": self.api.token}
        return Session(self.api, command(["session", "open", *flags], variables))

    def session(self, id: str) -> Session:
        """A session that is open already, such as `WRITEGATE_SESSION`."""
        return Session(self.api, self.api.call("GET", f"/v1/sessions/{quote(id, safe='')}"))

    def pending(self) -> list[Write]:
        """The writes that wait for a person, oldest first."""
        return cast(list[Write], self.api.call("GET", "/v1/pending"))

    def approve(self, id: str) -> Write:
        return cast(Write, self.api.call("POST", f"/v1/writes/{quote(id, safe='')}/approve"))

    def deny(self, id: str) -> Write:
        return cast(Write, self.api.call("POST", f"/v1/writes/{quote(id, safe='')}/deny"))

"""Puts a test runner's process behind a gate, on a proxy port of its own."""

import os
import sys
import tempfile
from contextlib import ExitStack

from .api import GateError
from .binary import background
from .gate import Gate
from .models import ScopeBegun

MAX_NAME_LENGTH = 200
# An operation that hands over its variables, and lasts as long as this process keeps its stdin open.
HAND_OVER = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"


class Worker:
    """Joins the session of `writegate run`, or else starts a run. Playwright must start after this."""

    def __init__(self) -> None:
        with ExitStack() as undo:
            if not os.environ.get("WRITEGATE_SESSION"):
                _start_run(undo)
            if not os.environ.get("WRITEGATE_PRELOAD"):
                remedy = "Run the suite under `writegate run` or `writegate session do`, or unset it"
                raise GateError("invalid", f"WRITEGATE_SESSION is set without its other variables. {remedy}")
            self.session = Gate.connect().session(os.environ["WRITEGATE_SESSION"])
            shared, own = os.environ["WRITEGATE_PROXY"], self.begin_scope()["proxy"]
            _set(undo, {name: own for name, value in os.environ.items() if value == shared})
            if os.environ["WRITEGATE_PRELOAD"] not in (options := os.environ.get("NODE_OPTIONS", "")):
                _set(undo, {"NODE_OPTIONS": f'--require "{os.environ["WRITEGATE_PRELOAD"]}" {options}'})
            self.stop = undo.pop_all().close

    def begin_scope(self, name: str | None = None, *, simulate: bool = False) -> ScopeBegun:
        """With no name, it only ends the last test's scope."""
        short = name and name[-MAX_NAME_LENGTH:]
        return self.session.begin_scope(f"pytest-{os.getpid()}", short, simulate=simulate)


def _start_run(undo: ExitStack) -> None:
    folder = undo.enter_context(tempfile.TemporaryDirectory(prefix="writegate-"))
    mode = os.environ.get("WRITEGATE_MODE") or "rehearse"
    run = [
        "run",
        "--no-browser",
        "--keep-going",
        "--no-prompt",
        f"--mode={mode}",
        f"--report={folder}/report",
    ]
    child, variables = background([*run, "--", sys.executable, "-c", HAND_OVER])
    undo.callback(child.communicate)
    _set(undo, {name: value for name, value in variables.items() if os.environ.get(name) != value})


def _set(undo: ExitStack, variables: dict[str, str]) -> None:
    for name, value in variables.items():
        if name in os.environ:
            undo.callback(os.environ.update, {name: os.environ[name]})
        else:
            undo.callback(os.environ.pop, name, None)
        os.environ[name] = value

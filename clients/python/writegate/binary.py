"""The executable, which the wheel installs as a script."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from .api import GateError


def binary_path() -> str:
    """The path of the `writegate` executable. `WRITEGATE_BIN` names another."""
    if named := os.environ.get("WRITEGATE_BIN"):
        return named
    for file in metadata.files("writegate") or []:
        if file.name in ("writegate", "writegate.exe") and os.path.isfile(
            path := os.path.normpath(file.locate())
        ):
            return path
    raise GateError(
        "no_binary", "the writegate executable is missing. Install it again, or set WRITEGATE_BIN"
    )


def command(words: list[str], variables: Mapping[str, str]) -> Any:
    """Runs a command to its end, and gives the JSON that it printed."""
    line = [binary_path(), "--json", *words]
    done = subprocess.run(
        line, env={**os.environ, **variables}, capture_output=True, encoding="utf-8", check=False
    )
    if done.returncode != 0:
        raise GateError("command_failed", done.stderr.strip())
    return json.loads(done.stdout)


def background(words: list[str]) -> tuple[subprocess.Popen[bytes], Any]:
    """Starts a command that stays, and gives the JSON of its first line. `communicate()` waits for its end."""
    # A file never fills up, as a pipe that nobody reads would.
    with tempfile.TemporaryFile() as said:
        line = [binary_path(), *words]
        child = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=said)
        if child.stdout and (first := child.stdout.readline()):
            return child, json.loads(first)
        child.communicate()
        said.seek(0)
        cause = said.read().decode(errors="replace").strip()
        raise GateError("command_failed", f"the gate did not start: {cause}")

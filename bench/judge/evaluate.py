"""Runs `writegate judge calibrate` on OUT/cases.jsonl: for the baseline, then for a model."""

import argparse
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import baseline
import chat


@contextmanager
def serving(handler: type[BaseHTTPRequestHandler]) -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def calibrate(writegate: Path, out: Path, api: str, url: str, model: str) -> None:
    policy, result = out / f"{model}.toml", out / f"{model}.json"
    judge = {"format": api, "url": url, "model": model, "timeout": 120, "concurrency": 1}
    policy.write_text("[judge]\n" + "".join(f"{key} = {json.dumps(it)}\n" for key, it in judge.items()))
    files = ["--policy", str(policy), "--data", str(out / "cases.jsonl"), "--out", str(result)]
    settings = {name: value for name, value in os.environ.items() if not name.startswith("WRITEGATE_")}
    settings["WRITEGATE_HOME"] = str(out / "home")
    command = [str(writegate), "judge", "calibrate", *files]
    done = subprocess.run(command, env=settings, stdout=subprocess.PIPE, text=True, check=False)
    # A model that stays uncalibrated exits 1 too, but that is a result, and is printed.
    if not done.stdout:
        sys.exit(done.returncode)
    print(done.stdout, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--writegate", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--threads", type=int, required=True)
    given = parser.parse_args()
    with serving(baseline.Handler) as url:
        calibrate(given.writegate, given.out, "openai-decisions", url, "verb")
    with serving(chat.handler(chat.Model(given.model, given.threads))) as url:
        calibrate(given.writegate, given.out, "openai-chat", url, given.model.rpartition("/")[2])


if __name__ == "__main__":
    main()

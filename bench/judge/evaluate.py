"""Runs `writegate judge calibrate` on OUT/cases.jsonl: for the baseline, then for a model on llama-server."""

import argparse
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import HTTPServer
from pathlib import Path

import baseline


@contextmanager
def verb_server() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), baseline.Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def llama_server(program: Path, model: Path, threads: int, log: Path) -> Iterator[str]:
    # One slot keeps the question, which every prompt starts with, in its cache.
    flags = f"--host 127.0.0.1 --port 0 --threads {threads} --parallel 1 --ctx-size 2048 --cache-ram 0"
    command = [str(program), "--model", str(model), "--flash-attn", "on", *flags.split()]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not (ready := re.search(r"listening on (http://\S+)\n", log.read_text(errors="replace"))):
                if server.poll() is not None:
                    sys.exit(f"llama-server did not start: see {log}")
                time.sleep(0.1)
            yield f"{ready[1]}/v1"
        finally:
            server.terminate()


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
    for name in ("--writegate", "--out", "--server", "--model"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--threads", type=int, required=True)
    given = parser.parse_args()
    with verb_server() as url:
        calibrate(given.writegate, given.out, "openai-decisions", url, "verb")
    with llama_server(given.server, given.model, given.threads, given.out / "llama-server.log") as url:
        calibrate(given.writegate, given.out, "openai-chat", url, given.model.stem)


if __name__ == "__main__":
    main()

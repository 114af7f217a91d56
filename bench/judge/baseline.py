"""A judge that only looks at the verb. It speaks OpenAI Decisions, so `judge calibrate` measures it too."""

import json
import re
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

READS = {"check", "describe", "get", "list", "lookup", "query", "read", "retrieve", "search", "validate"}


def verb(url: str, body: str) -> str:
    """The first word of the operation. The method would not do: all the cases have one that writes."""
    named = re.match(r'Action=(\w+)|\{"query":"(\w+)', body)
    operation = named[1] or named[2] if named else urlsplit(url).path.rstrip("/").rpartition("/")[2]
    word = re.match(r"[A-Za-z][a-z]*", operation)
    return word[0].lower() if word else ""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = json.loads(call["input"])["request"]
        score = 0.0 if verb(request["url"], request.get("body", "")) in READS else 1.0
        answer = {"type": "predicate", "name": call["questions"][0]["name"], "probability": score}
        body = json.dumps({"answers": [answer]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass

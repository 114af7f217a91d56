"""`python3 job.py URL`: places an order, with each id taken from the answer before."""

import json
import sys
import urllib.request
from typing import Any


def call(method: str, path: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body, separators=(",", ":")).encode()
    request = urllib.request.Request(
        sys.argv[1] + path, data, {"Content-Type": "application/json"}, method=method
    )
    with urllib.request.urlopen(request) as answer:
        return json.load(answer) if answer.headers.get_content_type() == "application/json" else None


order = call("POST", "/api/orders", {"customer": "Ann"})["id"]
line = call("POST", f"/api/orders/{order}/lines", {"item": "kettle"})["id"]
call("POST", f"/api/orders/{order}/lines", {"item": "rope"})
call("PATCH", f"/api/orders/{order}/lines/{line}", {"quantity": 2})
assert call("GET", f"/api/orders/{order}")["customer"] == "Ann"
call("POST", f"/api/orders/{order}/confirm", {"order": order})

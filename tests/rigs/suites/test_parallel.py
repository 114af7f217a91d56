"""Every test writes to the same URLs, and leaves a write on its way as it ends."""

import os

import pytest

SHOP = os.environ["SHOP"]


@pytest.mark.parametrize("number", range(50), ids=lambda number: f"number {number}")
def test_its_own(page, api, gate, number):
    body = f'{{"number":{number}}}'
    page.goto(SHOP)
    page.evaluate("(body) => fetch('/page', { method: 'POST', body })", body)
    api.post("/driver", data=body, headers={"content-type": "application/json"})

    writes = [(it["url"], it["body"]["text"], it["source"]["type"]) for it in gate.writes()]
    assert writes == [(f"{SHOP}/page", body, "page"), (f"{SHOP}/driver", body, "driver")]
    page.evaluate("(body) => void fetch('/late', { method: 'POST', body })", body)

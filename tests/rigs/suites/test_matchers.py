"""A test whose name starts with "test_fails" must."""

import os
import re
from datetime import datetime
from pathlib import Path

import pytest

SHOP = os.environ["SHOP"]


def submit(page):
    page.goto(SHOP)
    page.set_content("<form method=post action=/form><input name=title value=New><button>Save</button>")
    with page.expect_response("**/form") as answer:
        page.get_by_role("button").click()
    assert answer.value.status == 200


def test_a_refund(page, gate):
    page.goto(SHOP)
    gate.assert_no_writes()
    page.get_by_role("button").click()
    gate.assert_blocked(method="POST", url=re.compile("refund$"), fields={"amount": "12"})
    gate.assert_blocked(url="/refund", fields={"amount": 12})
    for other in [{"method": "PUT"}, {"url": "/ref"}]:
        with pytest.raises(AssertionError):
            gate.assert_blocked(**other, timeout=0)


def test_fails_on_another_value(api, gate):
    api.post("/refund", data={"amount": 13})
    gate.assert_blocked(fields={"amount": "12"}, timeout=0)


def test_fails_on_a_write(api, gate):
    api.delete("/orders/41")
    gate.assert_no_writes()


def test_fails_unawares(page):
    submit(page)


def test_aware_of_the_form(page, gate):
    submit(page)
    gate.assert_blocked(url="/form")


@pytest.mark.writegate(simulate=True)
def test_a_simulated_order(api, gate):
    data = {"customer": "Zoë", "total": 12, "created": datetime.now().isoformat()}
    order = api.post("/orders?draft=yes", data=data).json()
    assert api.post(f"/orders/{order['id']}/lines", data={"item": "kettle"}).ok
    assert gate.snapshot(ignore=["created"]) == Path("writes.txt").read_text(encoding="utf-8")


def test_the_next_is_not_simulated(api):
    assert api.post("/orders").status == 403


def test_a_snapshot(api, gate):
    api.post("/orders", data={"total": os.environ.get("TOTAL", "12")})
    gate.assert_snapshot()

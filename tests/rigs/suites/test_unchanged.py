"""Knows nothing of the gate, and passes whatever becomes of its writes."""

import os

SHOP = os.environ["SHOP"]


def click(page):
    page.goto(SHOP)
    page.get_by_role("button").click()
    page.locator("#status").wait_for()


def test_a_page(page):
    click(page)


def test_a_persistent_context(browser_type, browser_type_launch_args, tmp_path):
    context = browser_type.launch_persistent_context(tmp_path, **browser_type_launch_args)
    click(context.new_page())
    context.request.post(f"{SHOP}/persistent-request")
    context.close()


def test_page_request(page):
    page.request.post(f"{SHOP}/page-request")


def test_a_request_fixture(api):
    api.post("/request-fixture")


def test_a_new_request_context(playwright):
    request = playwright.request.new_context(base_url=SHOP, user_agent="Mozilla/5.0")
    assert request.get("/moved").url == f"{SHOP}/"
    request.post("/new-context")

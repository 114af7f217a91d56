import os

import pytest


@pytest.fixture(scope="session")
def browser_type_launch_args():
    return {"executable_path": os.environ.get("OWN_BROWSER")}


@pytest.fixture(scope="session")
def api(playwright):
    return playwright.request.new_context(base_url=os.environ["SHOP"])

"""writegate run --no-browser -- python with_playwright.py URL"""

import os
import sys

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    # Any path will do, or none.
    browser = playwright.chromium.launch(executable_path=os.environ.get("CHROME_PATH"))

    page = browser.new_page()
    page.goto(sys.argv[1])
    page.get_by_role("button", name="Refund").click()
    print(page.title(), page.locator("#status").text_content())
    browser.close()

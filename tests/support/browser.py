"""A page in the system's Chromium. Import ``page`` into a test module to use it."""

import os
import shutil
from importlib.util import find_spec

import pytest


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and find_spec("playwright")):
        # A skip in CI would hide that the browser tests no longer run.
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs Chromium (apt-get install chromium) and the playwright package")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Resolving no names keeps Chromium's own background requests on this machine.
        only_local = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[only_local])
        yield browser.new_page(viewport={"width": 1200, "height": 900})
        browser.close()

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=45_000)
CHROMIUM = os.environ.get("PACECAR_TEST_CHROMIUM") or shutil.which("chromium")
needs_chromium = pytest.mark.skipif(
    not CHROMIUM, reason="needs chromium on the PATH, or in $PACECAR_TEST_CHROMIUM"
)


@contextmanager
def open_browser():
    """A browser that can reach this machine and nothing else."""
    only_local = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[only_local])
        yield browser
        browser.close()


@contextmanager
def open_page(**options):
    with open_browser() as browser:
        page = browser.new_page(**{"viewport": {"width": 1500, "height": 1000}} | options)
        page.set_default_timeout(45_000)
        # Or else Dagster's welcome dialog covers whatever is open a second after the page loads.
        page.add_init_script("if (location.host) localStorage.setItem('communityNux', '1')")
        yield page


@contextmanager
def strict_page(browser, **options):
    """A page in a shared browser. An error in its console fails the test."""
    faults = []
    with browser.new_context(**{"viewport": {"width": 1200, "height": 900}} | options) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        yield page
    assert faults == [], faults


@contextmanager
def offline_page(**options):
    """A page with no network at all. A request, or an error in its console, fails the test."""
    faults = []
    with open_page(offline=True, **options) as page:
        page.on("pageerror", faults.append)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        yield page
    assert faults == [], faults

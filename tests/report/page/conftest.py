"""Fixtures that open a page in headless Chromium."""

import shutil

import pytest

_CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=_CHROMIUM_ARGUMENTS)
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser, tmp_path):
    """A function that opens HTML text. The test fails on a script error or a network request."""
    pages, problems = [], []

    def open_html(html, width=1280, ready_selector="html.has-script", **options):
        path = tmp_path / f"page{len(pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        pages.append(page)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on(
            "request", lambda request: request.url.startswith("http") and problems.append(request)
        )
        page.goto(path.as_uri())
        page.wait_for_selector(ready_selector)
        return page

    yield open_html
    for page in pages:
        page.close()
    assert problems == []

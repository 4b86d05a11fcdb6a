import os

import matplotlib.pyplot as plt
import pytest

from tests.plotting.browser import FLAGS, LEAFLET, Page, find_browser


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def chromium():
    if not (find_browser() and LEAFLET.is_dir()):
        reason = "Chromium or Leaflet is absent: run .ci/install-browser"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(), args=FLAGS)


@pytest.fixture
def open_page(chromium):
    """Open a map or a 3-D plot; the test fails if its console shows an error."""
    pages = []

    def open_page(figure):
        is_plot = hasattr(figure, "to_html")
        pages.append(
            Page(chromium, figure.to_html() if is_plot else figure.get_root().render())
        )
        return pages[-1]

    yield open_page
    for page in pages:
        page.tab.close()
    assert [error for page in pages for error in page.errors] == []

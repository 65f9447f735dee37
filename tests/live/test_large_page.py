"""The HTML report of a recording that is too large to keep."""

import pytest

from harness import record, workload

browser = pytest.importorskip("browser")
from html_page import Page  # noqa: E402
from selenium.webdriver import Keys  # noqa: E402

pytestmark = pytest.mark.needs("chromium", "chromedriver")


@pytest.fixture
def driver():
    with browser.chromium() as driver:
        yield driver
        assert browser.complaints(driver) == []


def test_a_large_recording_is_summarised_and_says_how(data, driver):
    record(data, workload("many_stacks.c"), flags=["--buffer-size", "256M"])
    page = Page(driver, data)
    assert page.path.stat().st_size < 10_000_000
    assert "[smaller stacks]" in page.find("#notes").text
    assert "least active threads share one lane" in page.find("#notes").text
    assert len(page.texts("#lanes button")) == 100
    page.find("#lanes button").click()
    busiest_ns = page.total()
    page.find("#lanes button:nth-child(9)").click()
    assert 0 < page.total() < busiest_ns
    page.press(Keys.ESCAPE)
    # The dynamic loader may make one more.
    assert page.calls()["access"] - 153_600 in (0, 1)

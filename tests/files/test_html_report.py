"""The HTML report in Chromium, by mouse and by keyboard."""

import re

import pytest

from exports import KEPT, SHOWN_FUNCTION, SHOWN_NAME, SHOWN_THREAD, Recording
from foreign import optick_example, xray_example
from harness import call_counts, report

browser = pytest.importorskip("browser")
from html_page import Page  # noqa: E402
from selenium.webdriver import Keys  # noqa: E402

pytestmark = pytest.mark.needs("chromium", "chromedriver")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("html"))


@pytest.fixture(scope="module")
def shared_driver():
    with browser.chromium() as driver:
        yield driver


@pytest.fixture
def driver(shared_driver):
    yield shared_driver
    assert browser.complaints(shared_driver) == []


@pytest.fixture
def page(driver, recording):
    return Page(driver, recording.data)


def test_totals_equal_the_report(page, recording):
    waiting_ns = recording.report["time"]["waiting_ns"]
    assert page.total() == recording.totals()["wall"] - waiting_ns
    page.find("#idle").click()
    for weight, total in recording.totals().items():
        page.choose(weight)
        assert page.total() == total
    assert "getppid" in page.texts(".frame.syscall")
    assert page.calls() == recording.by_syscall("calls")


def test_it_leads_with_the_causes_of_the_report(page, recording):
    top = recording.report["causes"][0]
    assert page.texts("#causes strong")[0] == top["title"]
    assert int(page.find("#causes li").get_attribute("data-ns")) == top["time_ns"]
    assert "nap" in page.texts("#causes code")[0]


def test_it_needs_nothing_but_itself(page):
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []
    assert not re.search(r"https?://", page.path.read_text())


def test_lanes_are_coloured_by_state(page):
    assert [name.rsplit(" ", 1)[0] for name in page.texts("#lanes button")] == \
        ["odd_names", "first", SHOWN_THREAD]
    assert page.lane_colours(0)[page.colour("--blocked")] > 20
    assert page.lane_colours(1)[page.colour("--user")] > 0


def test_a_range_filters_the_rest(page, recording):
    # The last 200 ms hold a pause and then the calls of getpgrp.
    page.drag(1 - 150e6 / recording.report["duration_ns"], 1.01)
    calls = page.calls()
    assert calls["getpgrp"] == 40 and "getppid" not in calls
    assert "nap" in page.frames() and "compute" not in page.frames()
    assert "getppid" not in "".join(page.texts("#slowest code"))
    ticks = page.texts("#axis span")
    page.find("#timeline-zoom").click()
    assert "0" in ticks and "0" not in page.texts("#axis span")
    page.find("#chips button").click()
    assert page.calls()["getppid"] == 500


def test_a_row_or_a_thread_filters_the_rest(page):
    page.choose("calls")
    page.row("getppid").click()
    assert page.total() == 500
    assert {text.split("(")[0] for text in page.texts("#slowest code")} == {"getppid"}
    assert not page.lane_colours(0)
    page.find("#lanes button:nth-child(2)").click()
    assert page.total() == page.calls()["getppid"] == 300


def test_the_table_sorts_and_has_histograms(page):
    page.choose("syscall")
    page.find("th.calls button").click()
    assert page.texts("td.syscall")[:2] == ["getppid", "getpgrp"]
    counts = [int(title.split(": ")[1]) for title in page.texts("tbody tr:first-child i", "title")]
    assert sum(counts) == 500
    page.find("th.syscall button").click()
    assert page.texts("td.syscall") == sorted(page.texts("td.syscall"))


def test_search_and_zoom(page):
    page.choose("calls")
    page.find("#search").send_keys("ASK_par")
    assert page.texts(".frame.match") == ["ask_parent"] * 2
    assert page.find("#matches").text.startswith("500 calls")
    page.find(".frame[aria-label=first_worker]").click()
    assert "second_worker" not in page.frames()
    page.find(".frame[aria-label=all]").click()
    assert "second_worker" in page.frames()


def test_the_keyboard_reaches_everything(page):
    page.choose("calls")
    everything = page.total()
    page.press("/")
    page.press(Keys.TAB)
    assert page.focused() == "all"
    page.press(Keys.DOWN)
    assert page.focused() == "first"
    page.press(Keys.RIGHT)
    page.press(Keys.ENTER)
    assert page.focused() == SHOWN_THREAD and "first_worker" not in page.frames()
    page.press(Keys.ESCAPE)
    assert "first_worker" in page.frames()

    page.find("#lanes button:last-child").send_keys(Keys.TAB)
    page.press(Keys.RIGHT)
    first = page.texts("#chips button")
    page.press(Keys.SHIFT, Keys.RIGHT)
    assert page.texts("#chips button") != first and page.total() < everything
    page.press(Keys.ESCAPE)
    page.row("getpgrp").send_keys(Keys.ENTER)
    assert page.total() == 40
    page.press(Keys.ENTER)
    assert page.total() == everything


def test_the_slowest_calls_have_arguments_and_stacks(page):
    page.row("clock_nanosleep").click()
    first = page.find("#slowest details")
    assert re.match(r"clock_nanosleep\(CLOCK_REALTIME, .*\) += 0", page.texts("#slowest code")[0])
    first.find_element("tag name", "summary").click()
    assert re.search(r"^nap\nmain$", first.text, re.M)


def test_hostile_names_stay_text(page):
    page.choose("calls")
    page.show_all_rows()
    assert any(text.endswith(SHOWN_NAME) for text in page.texts("td.file"))
    assert SHOWN_FUNCTION in page.frames()
    page.row("openat").click()
    assert SHOWN_FUNCTION in page.texts("#slowest details li")
    assert "<img" in page.find("h1").get_attribute("title")
    assert len(page.texts("script")) == 2 and not page.texts("img")


def test_the_theme_follows_the_system_and_the_button(driver, recording):
    light = Page(driver, recording.data).colour("--page")
    page = Page(driver, recording.data, scheme="dark")
    assert page.colour("--page") != light
    page.find("#theme").click()
    assert page.colour("--page") == light


def test_a_filter_is_named(driver, recording):
    page = Page(driver, recording.data, "-e", "getppid")
    assert page.calls() == {"getppid": 500}
    assert "getppid" in page.find("#warnings").text


def test_sums(driver, data):
    data.write_bytes((KEPT / "odd_names_summary.data").read_bytes())
    assert Page(driver, data).calls() == call_counts(report(data))


@pytest.mark.parametrize("example, leaf", [(xray_example(5), "#2"), (optick_example(), "Physics")],
                         ids=["xray", "optick"])
def test_other_inputs(driver, data, example, leaf):
    data.write_bytes(example)
    page = Page(driver, data)
    page.choose("calls")
    assert leaf in page.frames()

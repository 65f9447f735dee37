"""The HTML report in Chromium, by mouse and by keyboard."""

import re
import shutil

import pytest

from conda import conda_prefix
from exports import KEPT, SHOWN_FUNCTION, SHOWN_NAME, SHOWN_THREAD, Recording
from foreign import optick_example, xray_example
from harness import call_counts, callboard, report
from made_up_perf import cycles_profile

browser = pytest.importorskip("browser")
from html_page import Page, driver_fixture, shared_driver_fixture  # noqa: E402, F401
from selenium.webdriver import ActionChains, Keys  # noqa: E402

pytestmark = pytest.mark.needs("chromium", "chromedriver")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("html"))


@pytest.fixture
def page(driver, recording):
    return Page(driver, recording.data)


@pytest.fixture(scope="module")
def pipeline_data(tmp_path_factory):
    """tar | gzip | wc"""
    path = tmp_path_factory.mktemp("html") / "pipeline.data"
    shutil.copy(KEPT / "pipeline.data", path)
    return path


@pytest.fixture
def pipeline(driver, pipeline_data):
    return Page(driver, pipeline_data)


def test_totals_equal_the_report(page, recording):
    waiting_ns = recording.report["time"]["waiting_ns"]
    assert page.total() == recording.totals()["wall"] - waiting_ns
    page.click("#idle")
    for weight, total in recording.totals().items():
        page.choose(weight)
        assert page.total() == total
    assert "getppid" in page.texts(".frame.syscall")
    assert page.calls() == recording.by_syscall("calls")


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
    page.click("#timeline-zoom")
    assert "0" in ticks and "0" not in page.texts("#axis span")
    page.click("#chips button")
    assert page.calls()["getppid"] == 500


def test_a_row_or_a_thread_filters_the_rest(page):
    page.choose("calls")
    page.pick_row("getppid")
    assert page.total() == 500
    assert {text.split("(")[0] for text in page.texts("#slowest code")} == {"getppid"}
    assert not page.lane_colours(0)
    page.click("#lanes button:nth-child(2)")
    assert page.total() == page.calls()["getppid"] == 300


def test_the_table_sorts_and_has_histograms(page):
    page.choose("syscall")
    page.click("#table-head .calls")
    assert page.texts("#table-rows .syscall")[:2] == ["getppid", "getpgrp"]
    counts = [int(title.split(": ")[1]) for title in page.texts("#row-0 i", "title")]
    assert sum(counts) == 500
    page.click("#table-head .syscall")
    names = [row["syscall"] for row in page.rows()]
    assert names == sorted(names)


def test_search_and_zoom(page):
    page.choose("calls")
    page.find("#search").send_keys("ASK_par")
    assert page.texts(".frame.match") == ["ask_parent"] * 2
    assert page.find("#matches").text.startswith("500 calls")
    page.click(".frame[aria-label=first_worker]")
    assert "second_worker" not in page.frames()
    page.click(".frame[aria-label=all]")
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
    page.find("#table").send_keys(Keys.RIGHT, Keys.HOME, Keys.DOWN, Keys.ENTER)
    assert page.texts("#chips button") == ["getpgrp", "on no file"]
    assert page.total() == 40
    page.press(Keys.ENTER)
    assert page.total() == everything


def test_the_slowest_calls_have_arguments_and_stacks(page):
    page.pick_row("clock_nanosleep")
    first = page.find("#slowest details")
    assert re.match(r"clock_nanosleep\(CLOCK_REALTIME, .*\) += 0", page.texts("#slowest code")[0])
    first.find_element("tag name", "summary").click()
    assert re.search(r"^nap\nmain$", first.text, re.M)


def test_hostile_names_stay_text(page):
    page.choose("calls")
    assert any(row["file"].endswith(SHOWN_NAME) for row in page.rows())
    assert SHOWN_FUNCTION in page.frames()
    page.pick_row("openat")
    assert SHOWN_FUNCTION in page.texts("#slowest details li")
    assert "<img" in page.find("h1").get_attribute("title")
    assert len(page.texts("script")) == 2 and not page.texts("img")


def test_the_theme_follows_the_system_and_the_button(driver, recording):
    light = Page(driver, recording.data).colour("--page")
    page = Page(driver, recording.data, scheme="dark")
    assert page.colour("--page") != light
    page.click("#theme")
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


def test_it_opens_with_the_first_screen_of_the_text(driver, recording, pipeline_data):
    for data in recording.data, pipeline_data:
        text = callboard("report", "-i", data).stdout
        first_screen = re.search(r"^What .*?(?=^Waiting for work|^Where the time)", text,
                                 re.S | re.M)[0]
        shown = Page(driver, data).find("#causes").text.replace("Stacks ↓", "")
        # The page has a digit more in its shares, and always a colon after a title.
        assert re.sub(r"[\d.]+%|[:\s]", "", shown) == re.sub(r"[\d.]+%|[:\s]", "", first_screen)


def test_each_cause_leads_to_its_stacks(pipeline, pipeline_data):
    causes = report(pipeline_data)["causes"]
    buttons = pipeline.driver.find_elements("css selector", "#causes button")
    with pipeline.window(1280, 500):
        for button, cause in reversed(list(zip(buttons, causes))):
            pipeline.pick_lane("wc")
            button.send_keys(Keys.ENTER)
            assert pipeline.texts("#chips button") == ["Stacks of: " + cause["title"]]
            assert pipeline.total() == cause["time_ns"]
            assert 0 < pipeline.box(pipeline.find("#flame"))["top"] < 400
    assert "gzip" in pipeline.frames() and "tar" not in pipeline.frames()
    pipeline.pick_lane("tar")
    assert "tar" in pipeline.frames() and len(pipeline.texts("#chips button")) == 1


def test_the_critical_path_is_on_the_timeline(pipeline):
    names = [text.split()[0] for text in pipeline.texts("#lanes button")]
    on_path = {name: pipeline.lane_colours(lane, y=19)[pipeline.colour("--path")]
               for lane, name in enumerate(names)}
    assert on_path["gzip"] > 700 and on_path["wc"] < 20
    marks = pipeline.driver.find_elements("css selector", "#path span")
    max(marks, key=lambda mark: mark.rect["width"]).click()
    assert pipeline.texts("#lanes [aria-pressed=true]")[0].startswith("gzip")


def test_application_frames_stand_out(page):
    assert {"main", "nap"} <= set(page.texts(".frame.application", "ariaLabel"))
    assert "clock_nanosleep" in page.texts(".frame.library", "ariaLabel")
    own, library = (page.find(f".frame.{kind}") for kind in ("application", "library"))
    for style in "background-color", "font-weight":
        assert own.value_of_css_property(style) != library.value_of_css_property(style)


def view_of(page):
    """What the controls say, and what the pictures show."""
    return (page.texts("#chips button"), page.texts("input:checked", "value"),
            page.texts("[type=search]", "value"), page.texts("#axis span"), page.total(),
            page.frames(), page.texts(".frame.match"), page.texts("#table [role=row]"))


def change_the_view(page):
    page.pick_lane("gzip")
    page.drag(0.2, 0.7)
    page.click("#timeline-zoom")
    page.choose("cpu")
    page.choose("file")
    page.click("#table-head .calls")
    page.find("#find").send_keys("pipe:")
    page.find("#search").send_keys("writ", Keys.ENTER)
    return view_of(page)


def test_the_address_keeps_the_view(pipeline):
    default = view_of(pipeline)
    chosen = change_the_view(pipeline)
    assert all(before != after for before, after in zip(default, chosen))
    address = pipeline.address()
    pipeline.driver.refresh()
    assert view_of(pipeline) == chosen
    pipeline.driver.get(pipeline.path.as_uri())
    assert view_of(pipeline) == default
    pipeline.driver.get(address)
    pipeline.wait_for(lambda: view_of(pipeline) == chosen)


def test_an_address_of_another_recording_gives_the_default_view(pipeline):
    default = view_of(pipeline)
    pipeline.driver.get(pipeline.path.as_uri() + "#lane=99&range=5,99999&view=1,2&cause=-1&"
                        "request=0&weight=event7&frame=99999:x&sort=size&group=&other=%")
    pipeline.driver.refresh()
    assert view_of(pipeline) == default


def test_controls_and_picture_agree_after_back(pipeline):
    wall_ns = pipeline.total()
    pipeline.choose("cpu")
    pipeline.click("#idle")
    chosen = view_of(pipeline)
    pipeline.address()
    pipeline.driver.get("about:blank")
    pipeline.driver.back()
    pipeline.next_frame()
    assert view_of(pipeline) == chosen and pipeline.total() != wall_ns


def test_a_lanes_slowest_call_is_the_tables_max(pipeline):
    pipeline.click("#table-head .max")
    for name in "gzip", "tar", "wc", "sh":
        pipeline.pick_lane(name)
        assert pipeline.texts("#slowest b")[0] == pipeline.texts("#table-rows .max")[0]
        assert pipeline.texts("#slowest-note") == [""]


@pytest.mark.parametrize("width", [1280, 390])
def test_a_clicked_row_stays_under_the_pointer(pipeline, width):
    with pipeline.window(width):
        for row in "#row-1", "#row-9", "#row-9":
            pipeline.driver.execute_script("arguments[0].scrollIntoView({block: 'start'});"
                                           "scrollBy(0, -150)", pipeline.find(row))
            pipeline.next_frame()
            before, total = pipeline.box(pipeline.find(row)), pipeline.total()
            pipeline.find(row).click()
            pipeline.next_frame()
            assert pipeline.box(pipeline.find(row)) == before and pipeline.total() != total


def test_a_search_reaches_tiny_frames_and_those_outside_the_zoom(page):
    page.click(".frame[aria-label=nap]")
    page.find("#search").send_keys("ask_parent")
    assert not page.texts(".frame.match") and page.texts(".frame.holds-match") == ["all"]
    threads = []
    for place in "1 of 2", "2 of 2", "1 of 2":
        page.press(Keys.ENTER)
        assert page.find("#matches").text.endswith(place)
        assert page.texts(".frame.match") == ["ask_parent"]
        threads.append(page.frames()[1])
    assert set(threads) == {"first", SHOWN_THREAD}

    page.click(".frame[aria-label=all]")
    page.find("#search").send_keys(Keys.CONTROL, "a", Keys.NULL, "set_tid_address")
    assert not page.texts(".frame.match") and page.texts(".frame.holds-match")
    page.click("#next-match")
    assert "set_tid_address" in page.texts(".frame.match")


@pytest.mark.parametrize("width", [390, 640])
def test_a_narrow_window_shows_names_and_calls(pipeline, width):
    with pipeline.window(width):
        assert pipeline.texts("html", "scrollWidth")[0] <= width
        assert pipeline.texts("#table", "scrollWidth") == pipeline.texts("#table", "clientWidth")
        for selector, least_px in [("#slowest code", 300), ("#row-0 .file", 200),
                                   ("#row-0 .syscall", 110), ("#causes code", 200)]:
            box = pipeline.box(pipeline.find(selector))
            assert box["width"] > least_px and box["left"] >= 0 and box["right"] <= width, selector
        assert pipeline.texts("#slowest code", "scrollWidth") == \
            pipeline.texts("#slowest code", "clientWidth")


def test_a_cpu_profile_says_what_it_is_and_weighs_by_period(driver, data):
    data.write_bytes(cycles_profile().bytes)
    page = Page(driver, data)
    assert "A profile made by another tool" in page.find("header").text
    assert page.facts() == \
        {"recorded": "24.8 ms", "samples of cycles": "100", "threads": "2", "lost": "0"}
    assert "lane" not in page.find("#notes").text
    assert len(page.texts("#weights input")) == 1
    assert not page.find("#table-section").is_displayed()
    assert all(page.lane_colours(lane) for lane in (0, 1))
    assert page.total() == 40 * 3000 + 60 * 500
    page.find("#search").send_keys("few")
    assert "(80.0%)" in page.find("#matches").text


def test_a_resize_keeps_an_open_call(page):
    page.click("#slowest summary")
    with page.window(700):
        assert page.texts("#slowest details", "open")[:2] == [True, False]


def test_scrolling_hides_the_tooltip(page):
    with page.window(1280, 600):
        page.click("#flame-title")
        ActionChains(page.driver, duration=0).move_to_element(page.find(".frame")).perform()
        assert page.find("#tip").is_displayed()
        page.driver.execute_script("scrollBy(0, 200)")
        page.next_frame()
        assert not page.find("#tip").is_displayed()


def test_an_empty_selection_says_so(page):
    page.pick_lane("first")
    page.drag(0.95, 1.01)
    assert "Nothing of this kind" in page.find("#flame").text
    assert "No calls in the selection" in page.find("#table").text
    assert "No calls in the selection" in page.find("#slowest-section").text


def test_the_main_path_in_firefox(pipeline_data, tmp_path):
    top = report(pipeline_data)["causes"][0]
    with browser.firefox(conda_prefix("firefox"), tmp_path) as firefox:
        page = Page(firefox, pipeline_data)
        assert page.texts("#causes strong")[0] == top["title"] and page.texts("#path span")
        page.click("#causes button")
        assert page.total() == top["time_ns"]
        page.press(Keys.ESCAPE)
        assert page.calls() == call_counts(report(pipeline_data))
        chosen = change_the_view(page)
        assert page.texts(".frame.match") and len(page.texts("#chips button")) == 2
        page.address()
        firefox.refresh()
        assert view_of(page) == chosen
        page.click("#row-0")
        page.click("#slowest summary")
        assert page.texts("#row-0 .file")[0] in page.find("#slowest details[open]").text

"""Drives the HTML report in a browser."""

import collections
import contextlib
import functools

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

import browser
from harness import callboard


@pytest.fixture(scope="module", name="shared_driver")
def shared_driver_fixture():
    with browser.chromium() as driver:
        yield driver


@pytest.fixture(name="driver")
def driver_fixture(shared_driver):
    yield shared_driver
    assert browser.complaints(shared_driver) == []


@functools.cache
def page_file(data, *flags):
    path = data.with_name("".join([data.stem, *flags, ".html"]))
    callboard("report", "-i", data, "--html", path, *flags)
    return path


class Page:
    def __init__(self, driver, data, *flags, scheme="light"):
        self.driver = driver
        self.path = page_file(data, *flags)
        if driver.name == "firefox":
            driver.get(self.path.as_uri())
        else:
            browser.open_report(driver, self.path, scheme)

    def wait_for(self, condition):
        return WebDriverWait(self.driver, 30, 0.02).until(lambda _: condition())

    def address(self):
        self.wait_for(lambda: not self.texts("[data-address-is-stale]", "tagName"))
        return self.driver.current_url

    @contextlib.contextmanager
    def window(self, width, height=800):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        try:
            self.next_frame()
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def next_frame(self):
        """Events of scrolling and resizing have been handled by then."""
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def box(self, element):
        return self.driver.execute_script("return arguments[0].getBoundingClientRect()", element)

    def click(self, selector):
        """In the middle of the window, where the bar at its top is not in the way."""
        element = self.find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector, what="textContent"):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((e) => e[arguments[1]])",
            selector, what)

    def choose(self, value):
        self.click(f"label:has([value={value}])")

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def focused(self):
        return self.driver.switch_to.active_element.get_attribute("aria-label")

    def facts(self):
        return dict(zip(self.texts("#facts dt"), self.texts("#facts dd")))

    def total(self):
        return int(self.find("#flame").get_attribute("data-total"))

    def frames(self):
        return self.texts(".frame", "ariaLabel")

    def rows(self):
        """The whole table, found by scrolling: each row's texts, by column."""
        return self.driver.execute_script("""
            const table = document.getElementById("table");
            const rows = [];
            for (let top = 0; top < table.scrollHeight; top += table.clientHeight) {
              table.scrollTop = top;
              table.dispatchEvent(new Event("scroll"));
              for (const row of table.querySelectorAll("#table-rows [role=row]"))
                rows[row.ariaRowIndex - 2] = Object.fromEntries(
                  [...row.children].map((cell) => [cell.classList[0], cell.textContent]));
            }
            table.scrollTop = 0;
            table.dispatchEvent(new Event("scroll"));
            return rows;""")

    def calls(self):
        """The table's counts, by syscall."""
        self.choose("syscall")
        return {row["syscall"]: int(row["calls"].replace(",", ""))
                for row in self.rows() if row["calls"]}

    def pick_row(self, syscall):
        self.choose("syscall")
        self.click(f"#table-rows .syscall[title={syscall}]")

    def pick_lane(self, name):
        names = [text.rsplit(" ", 1)[0] for text in self.texts("#lanes button")]
        self.click(f"#lanes button:nth-child({names.index(name) + 1})")

    def drag(self, start, end):
        """Selects a range of the timeline, given as shares of its width."""
        track = self.find("#track")
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", track)
        width = track.rect["width"]
        ActionChains(self.driver, duration=0).move_to_element_with_offset(
            track, int((start - 0.5) * width), 0).click_and_hold().move_by_offset(
            int((end - start) * width), 0).release().perform()

    def lane_colours(self, lane, y=16):
        """Along the foot of its bars; the critical path is at 19."""
        return collections.Counter(self.driver.execute_script("""
            const canvas = document.getElementById("states");
            const copy = new OffscreenCanvas(canvas.width, 1).getContext("2d");
            copy.drawImage(canvas, 0, -(arguments[0] * 22 + arguments[1]));
            const row = copy.getImageData(0, 0, canvas.width, 1).data;
            return [...new Uint32Array(row.buffer)].filter(Boolean).map((pixel) => "#" +
                [0, 8, 16].map((at) => (pixel >> at & 255).toString(16).padStart(2, 0)).join(""));
            """, lane, y))

    def colour(self, name):
        return self.driver.execute_script(
            "return getComputedStyle(document.body).getPropertyValue(arguments[0])", name)

"""Drives the HTML report in a browser."""

import collections

from selenium.webdriver import ActionChains

import browser
from harness import callboard


class Page:
    def __init__(self, driver, data, *flags, scheme="light"):
        self.driver = driver
        self.path = data.with_suffix(".html")
        callboard("report", "-i", data, "--html", self.path, *flags)
        browser.open_report(driver, self.path, scheme)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector, what="textContent"):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((e) => e[arguments[1]])",
            selector, what)

    def choose(self, value):
        self.find(f"label:has([value={value}])").click()

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def focused(self):
        return self.driver.switch_to.active_element.get_attribute("aria-label")

    def total(self):
        return int(self.find("#flame").get_attribute("data-total"))

    def frames(self):
        return self.texts(".frame", "ariaLabel")

    def show_all_rows(self):
        while self.find("#more").is_displayed():
            self.find("#more").click()

    def calls(self):
        """The table's counts, by syscall."""
        self.choose("syscall")
        self.show_all_rows()
        return {name: int(calls.replace(",", "")) for name, calls
                in zip(self.texts("td.syscall"), self.texts("td.calls")) if calls}

    def row(self, syscall):
        self.choose("syscall")
        self.show_all_rows()
        return self.find(f"tr:has(td[title={syscall}])")

    def drag(self, start, end):
        """Selects a range of the timeline, given as shares of its width."""
        track = self.find("#track")
        width = track.rect["width"]
        ActionChains(self.driver, duration=0).move_to_element_with_offset(
            track, int((start - 0.5) * width), 0).click_and_hold().move_by_offset(
            int((end - start) * width), 0).release().perform()

    def lane_colours(self, lane):
        """Along the foot of its bars."""
        return collections.Counter(self.driver.execute_script("""
            const canvas = document.getElementById("states");
            const copy = new OffscreenCanvas(canvas.width, 1).getContext("2d");
            copy.drawImage(canvas, 0, -(arguments[0] * 22 + 19));
            const row = copy.getImageData(0, 0, canvas.width, 1).data;
            return [...new Uint32Array(row.buffer)].filter(Boolean).map((pixel) => "#" +
                [0, 8, 16].map((at) => (pixel >> at & 255).toString(16).padStart(2, 0)).join(""));
            """, lane))

    def colour(self, name):
        return self.driver.execute_script(
            "return getComputedStyle(document.body).getPropertyValue(arguments[0])", name)

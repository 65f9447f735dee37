"""The HTML report of large recordings, of a server, and of perf's own profiles."""

import pytest

from harness import record, report, run, workload

browser = pytest.importorskip("browser")
from html_page import Page, driver_fixture, shared_driver_fixture  # noqa: E402, F401
from selenium.webdriver import Keys  # noqa: E402

pytestmark = pytest.mark.needs("chromium", "chromedriver")


PYTHON = ["/usr/bin/python3", "-S", "-c"]
MANY_PATHS = """
import os, sys
for i in range(16000):
    os.mknod(f"{sys.argv[1]}/{i}".ljust(int(sys.argv[2]), "x"))
for i in range(94):
    os.access(f"/missing/{i}.ini", os.F_OK)
"""
SERVER = """
import os, socket, time
def check_stock():
    time.sleep(0.3)
listener = socket.create_server(("127.0.0.1", 0))
if not os.fork():
    with socket.create_connection(listener.getsockname()) as client:
        for request in b"aaaSaaa":
            client.send(bytes([request]))
            client.recv(1)
            time.sleep(0.03)
    os._exit(0)
connection, _ = listener.accept()
while request := connection.recv(1):
    if request == b"S":
        check_stock()
    connection.send(b".")
os.wait()
"""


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


def test_one_path_is_found_among_thousands(data, driver, tmp_path):
    record(data, *PYTHON, MANY_PATHS, tmp_path, 0, flags=["-e", "mknodat,access"])
    page = Page(driver, data)
    assert int(page.find("#table").get_attribute("aria-rowcount")) > 16000
    page.find("#find").send_keys(Keys.TAB)
    page.press(Keys.END)
    last = page.find("#" + page.find("#table").get_attribute("aria-activedescendant"))
    assert int(last.get_attribute("aria-rowindex")) > 16000 and last.is_displayed()
    page.press(Keys.TAB)
    assert page.driver.switch_to.active_element.tag_name == "summary"

    page.find("#find").send_keys("/12345 MKN")
    assert [row["file"] for row in page.rows()] == [f"{tmp_path}/12345"]
    page.choose("calls")
    page.click("#row-0")
    assert page.total() == 1


def test_paths_that_failed_keep_their_rows_and_errnos(data, driver, tmp_path):
    folder = tmp_path / ("x" * 230)
    folder.mkdir()
    record(data, *PYTHON, MANY_PATHS, folder, len(str(folder)) + 230,
           flags=["-e", "mknodat,access", "--buffer-size", "64M"])
    page = Page(driver, data)
    assert "(other files)" in page.texts("#table-rows .file")
    page.click("#failed")
    rows = page.rows()
    assert all(row["errors"] for row in rows)
    assert {(row["file"], row["errors"]) for row in rows} >= \
        {(f"/missing/{i}.ini", "1 ENOENT") for i in range(94)}
    assert all("ENOENT" in text for text in page.texts("#slowest code"))
    page.choose("calls")
    assert page.total() == sum(row["errors"] for row in report(data)["syscalls"])


def test_the_slowest_requests_are_on_the_timeline(data, driver):
    record(data, *PYTHON, SERVER)
    page = Page(driver, data)
    marks = driver.find_elements("css selector", "#request-marks button")
    assert len(marks) == 7
    assert sorted(marks, key=lambda mark: mark.rect["x"])[3] == marks[0]
    share = marks[0].rect["width"] / page.find("#track").rect["width"]
    assert share * report(data)["duration_ns"] > 0.29e9
    assert "check_stock" in page.find("#request").text
    page.click("#request-marks button")
    assert len(page.texts("#chips button")) == 2 and page.total() >= 0.3e9
    assert "check_stock" in page.texts(".frame.application", "ariaLabel")
    assert page.texts("#slowest code")[0].startswith("clock_nanosleep")
    page.find("#request-marks button:last-child").send_keys(Keys.ENTER)
    assert "check_stock" not in page.find("#request").text + "".join(page.frames())


@pytest.mark.needs("perf")
@pytest.mark.parametrize("event", ["cpu-clock", "page-faults"])
def test_a_profile_by_perf_has_perfs_weights(data, driver, event):
    run("perf", "record", "-q", "-N", "-e", event, "-g", "-o", data, "--", "sh", "-c",
        "head -c 9000000 /dev/zero | sort | gzip >/dev/null")
    periods = {}
    for line in run("perf", "script", "-i", data, "-G", "-F", "comm,period").stdout.splitlines():
        name, period = line.split()
        periods.setdefault(name, []).append(int(period))
    page = Page(driver, data)
    samples = sum(map(len, periods.values()))
    assert page.facts()[f"samples of {event}"] == f"{samples:,}"
    assert page.total() == sum(map(sum, periods.values()))
    page.click("#causes button")
    assert page.total() == int(page.find("#causes li").get_attribute("data-ns"))
    page.press(Keys.ESCAPE)
    page.pick_lane("gzip")
    assert sum(periods["gzip"]) <= page.total() <= sum(periods["gzip"] + periods["sh"])

"""Drives Chromium and Firefox for the tests and the benchmark of the HTML report."""

import contextlib
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.firefox.service import Service as FirefoxService

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1280,1400"]

# geckodriver turns updates and telemetry off. These stop what is left from using the network.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "browser.region.network.url": "", "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False, "extensions.systemAddon.update.enabled": False,
}


@contextlib.contextmanager
def chromium(*flags):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS + list(flags) + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    try:
        yield driver
    finally:
        driver.quit()


@contextlib.contextmanager
def firefox(prefix, folder):
    """The one that is installed under `prefix`. All that it writes goes to `folder`."""
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin" / "FirefoxApp" / "firefox")
    for flag in "--headless", "--width=1280", "--height=1400":
        options.add_argument(flag)
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    service = FirefoxService(str(prefix / "bin" / "geckodriver"), log_path=str(folder / "log"),
                             env={**os.environ, "HOME": str(folder), "TMPDIR": str(folder)})
    driver = webdriver.Firefox(service=service, options=options)
    try:
        yield driver
    finally:
        driver.quit()


def complaints(driver):
    """What the console has said since the last call."""
    return [entry["message"] for entry in driver.get_log("browser")]


def open_report(driver, path, scheme="light"):
    """Loads a report, and returns the milliseconds until it was drawn."""
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                           {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
    driver.get(path.resolve().as_uri())
    assert complaints(driver) == []
    return float(driver.execute_script("return document.body.dataset.readyMs"))

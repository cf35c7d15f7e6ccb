"""Headless Chromium, which can reach only this machine."""

import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import JavascriptException, StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from harness.waiting import wait_until

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.*",
]


class Browser:
    def __init__(self, profile):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + [f"--user-data-dir={profile}"] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)
        self.resize(1440, 900)

    def close(self):
        self.driver.quit()

    def resize(self, width, height, scale=1):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def go(self, fragment):
        """Move to another view of the same page."""
        self.run("location.hash = arguments[0]", fragment)

    def texts(self, selector):
        """The text of each element that matches, now."""
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)",
                        selector)

    def find(self, selector, text=""):
        """Wait for an element that matches and has this in its text."""
        __tracebackhide__ = True

        def look():
            try:
                return self.run("return [...document.querySelectorAll(arguments[0])]"
                                ".find(e => e.innerText.includes(arguments[1]))", selector, text)
            except (JavascriptException, StaleElementReferenceException):  # It is between pages.
                return None

        return wait_until(look, f"{selector} with the text {text!r}")

    def press(self, *keys):
        """Type at whatever has the focus."""
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def count(self, selector):
        return len(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def errors(self):
        """Exceptions and breaches of the content security policy, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network"]

"""A real, headless Chromium, driven through Selenium."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from support.needs import require
from support.programs import DEADLINE
from support.waiting import wait_until

if TYPE_CHECKING:
    from selenium.webdriver.remote.webelement import WebElement

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    # It is to reach nothing but the test's own servers.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


class Browser:
    """Keeps its profile and `downloads` under `folder`. `driver` is Selenium's, for all else."""

    def __init__(self, folder: Path) -> None:
        chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
        require(bool(chromium and chromedriver), "chromium and chromium-driver")
        try:
            from selenium.webdriver.chrome.options import Options
            from selenium.webdriver.chrome.service import Service
            from selenium.webdriver.chrome.webdriver import WebDriver
        except ImportError:
            require(False, "python3-selenium")

        self.downloads = folder / "downloads"
        self.downloads.mkdir(parents=True)
        options: Any = Options()
        options.binary_location = chromium
        for flag in (*FLAGS, f"--user-data-dir={folder / 'profile'}"):
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # as root it does not start otherwise
        options.add_experimental_option(
            "prefs", {"download.default_directory": str(self.downloads)}
        )
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.ignore_local_proxy_environment_variables()
        self.driver: Any = WebDriver(options=options, service=Service(str(chromedriver)))
        self.driver.set_page_load_timeout(DEADLINE)
        self.driver.set_script_timeout(DEADLINE)
        self.reset()

    def close(self) -> None:
        self.driver.quit()

    def reset(self) -> None:
        """A blank, light page of 1440 by 900, with no errors and no downloads."""
        self.open("about:blank")
        self.resize(1440, 900)
        self.emulate()
        self.errors()
        for file in self.downloads.iterdir():
            file.unlink()

    def open(self, page: str | Path) -> None:
        """Returns once the URL or the file has loaded."""
        self.driver.get(page.as_uri() if isinstance(page, Path) else page)

    def resize(self, width: int, height: int) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def emulate(self, scheme: str = "light", media: str = "screen") -> None:
        """The user's preference, light or dark; and screen or print."""
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"media": media, "features": features}
        )

    def evaluate(self, script: str, *arguments: Any) -> Any:
        """Runs the body of a function in the page, and gives what it returns."""
        return self.driver.execute_script(script, *arguments)

    def find(self, selector: str) -> "WebElement":
        """The first match, once there is one."""
        found = wait_until(
            lambda: list(self.driver.find_elements("css selector", selector)), selector
        )
        return cast("WebElement", found[0])

    def texts(self, selector: str) -> list[str]:
        """Of each match that is shown, at one instant."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(e => e.checkVisibility()).map(e => (e.innerText ?? e.textContent).trim())"""
        return list(self.evaluate(script, selector))

    def wait_for_text(self, selector: str, text: str) -> None:
        wait_until(
            lambda: any(text in shown for shown in self.texts(selector)), f"{text!r} in {selector}"
        )

    def press(self, *keys: str) -> None:
        """Types into whatever has the focus. Selenium's `Keys` names the special ones."""
        self.driver.switch_to.active_element.send_keys(*keys)

    def errors(self) -> list[str]:
        """What the console got since the last call: exceptions, failed and refused requests."""
        log = self.driver.get_log("browser")
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]

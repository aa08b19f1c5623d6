"""Opens every built page in headless Chromium, with no network, and lists its faults."""

import argparse
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from threading import Thread
from urllib.parse import quote, unquote, urlsplit

import yaml
from playwright.sync_api import Error, Page, Route, sync_playwright

from aoemf_book.paths import BOOK, ROOT
from aoemf_book.tooling.site import list_pages

VIEWPORT_WIDTHS = {"desktop": 1280, "phone": 390}
THEMES = ("light", "dark")
THRESHOLDS = {"minContrast": 4.5, "minFigureTextPixels": 8, "minSliderPixels": 200}  # 4.5: WCAG AA
FORBIDDEN_TEXT_PATTERNS = {
    "raw TeX": r"\\[(\[]|\\[a-z]{3,}|\$[^$\n]+\$",
    "a warning or a progress bar": r"\w+Warning:|\d+%\|",
    "a local path": re.escape(f"{ROOT}/") + "|site-packages",
}
LAYOUT_SCRIPT = Path(__file__).with_name("page_checks.js").read_text("utf-8")
PROSE_SCRIPT = """() => {
    const article = document.querySelector('article').cloneNode(true);
    const notProse = 'mjx-container, .cell_input, code, pre, script, style';
    article.querySelectorAll(notProse).forEach(element => element.remove());
    return article.textContent;
}"""
# Sets the theme, and waits for the resize handlers and for the images of this viewport.
RENDER_SCRIPT = """async theme => {
    Object.assign(document.documentElement.dataset, {theme, mode: theme});
    await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    await Promise.allSettled([...document.images].map(image => image.decode()));
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def check_site(
    site_directory: Path,
    page_names: list[str],
    searches: Mapping[str, str],
    screenshot_directory: Path | None = None,
) -> list[str]:
    """Check the built site in both themes, at a desktop's and a phone's width.

    Args:
        site_directory: The HTML files.
        page_names: The pages to open, without a suffix.
        searches: The expected first result of each query: a page's URL, with or without an anchor.
        screenshot_directory: Gets one screenshot for each page, width and theme.

    Returns:
        One line for each fault.
    """
    faults: list[str] = []
    handler = partial(QuietHandler, directory=site_directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as driver:
        Thread(target=server.serve_forever, daemon=True).start()
        base_url = f"http://127.0.0.1:{server.server_port}/"
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def report_fault(fault: str) -> None:
            faults.append(f"{page.url.removeprefix(base_url)}: {fault}")

        def reject_request(route: Route) -> None:
            report_fault(f"needs the network for {route.request.url}")
            route.abort()

        page.route(lambda url: not url.startswith(base_url), reject_request)
        page.on("console", lambda line: line.type == "error" and report_fault(line.text))
        page.on("pageerror", lambda error: report_fault(error.message))
        for name in page_names:
            page.goto(f"{base_url}{name}.html")
            for fault in [
                *_check_layouts(page, name, screenshot_directory),
                *_check_text(page),
                *_check_links(page, site_directory, base_url),
                *_check_sliders(page),
            ]:
                report_fault(fault)
        for query, expected in searches.items():
            actual = _get_first_result(page, base_url, query)
            if expected not in (actual, actual.partition("#")[0]):
                report_fault(f"the first result is {actual}, not {expected}")
        server.shutdown()
    return list(dict.fromkeys(faults))


def _check_layouts(page: Page, name: str, screenshot_directory: Path | None) -> Iterator[str]:
    page.evaluate("window.MathJax?.startup?.promise")
    page.add_style_tag(content="*, *::before, *::after { transition: none !important }")
    for (device, width), theme in product(VIEWPORT_WIDTHS.items(), THEMES):
        page.set_viewport_size({"width": width, "height": 900})
        page.evaluate(RENDER_SCRIPT, theme)
        yield from (f"{device}, {theme}: {f}" for f in page.evaluate(LAYOUT_SCRIPT, THRESHOLDS))
        if screenshot_directory:
            path = screenshot_directory / f"{name.replace('/', '-')}-{device}-{theme}.png"
            page.screenshot(path=path, full_page=True, animations="disabled")


def _check_text(page: Page) -> Iterator[str]:
    text = page.evaluate(PROSE_SCRIPT)
    for fault, pattern in FORBIDDEN_TEXT_PATTERNS.items():
        if match := re.search(pattern, text):
            yield f"{fault}, in {text[match.start() :][:60]!r}"


def _check_links(page: Page, site_directory: Path, base_url: str) -> Iterator[str]:
    for link in set(page.evaluate("[...document.links].map(link => link.href)")):
        if link.startswith(base_url):
            parts = urlsplit(link)
            file, anchor = site_directory / unquote(parts.path[1:]), unquote(parts.fragment)
            if not file.exists() or (anchor and f'id="{anchor}"'.encode() not in file.read_bytes()):
                yield f"a broken link to {link.removeprefix(base_url)}"


def _check_sliders(page: Page) -> Iterator[str]:
    for slider in page.locator("article input[type=range]").all():
        visible_image = slider.locator("xpath=ancestor::figure").locator("img:visible")
        before = visible_image.get_attribute("src")
        slider.press("End")
        if visible_image.get_attribute("src") == before:
            yield "a slider that does not change the figure"


def _get_first_result(page: Page, base_url: str, query: str) -> str:
    page.goto(f"{base_url}search.html?q={quote(query)}")
    page.wait_for_function("document.querySelector('.search-summary')?.innerText.trim()")
    return page.evaluate("document.querySelector('ul.search a')?.getAttribute('href') ?? 'nothing'")


def main() -> None:
    parser = argparse.ArgumentParser("make check-site", description=__doc__)
    parser.add_argument("pages", nargs="*", help="check only these pages, and no searches")
    parser.add_argument("--screenshots", type=Path, help="the output directory for screenshots")
    options = parser.parse_args()
    site_directory = BOOK / "_build" / "html"
    if not site_directory.is_dir():
        sys.exit("There is no site yet. Run `make book` first.")
    page_names = options.pages or list_pages(BOOK)
    searches = {} if options.pages else yaml.safe_load((BOOK / "_searches.yml").read_bytes())
    try:
        faults = check_site(site_directory, page_names, searches, options.screenshots)
    except Error as error:
        sys.exit(f"Chromium, which must be installed, failed: {error.message}")
    print("\n".join(faults) or f"No fault in {len(page_names)} pages and {len(searches)} searches.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()

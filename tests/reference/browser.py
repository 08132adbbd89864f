"""Reports in Chromium, at the widths of a laptop and a phone: no error, no request, nothing cut off or too small."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from study import Study

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
# What is wrong with the texts of the page's figures.
FAULTS = """() => [...document.querySelectorAll(".panels > div > svg")].flatMap(panel => {
    const frame = panel.getBoundingClientRect();
    const texts = [...panel.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
    const cut = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    return texts.flatMap(([text, box], at) => [
        ...(box.left < frame.left - 1 || box.right > frame.right + 1 ? [`${text} is cut off`] : []),
        ...texts.slice(at + 1).filter(other => cut(box, other[1])).map(other => `${text} lies on ${other[0]}`),
    ]).concat(frame.width < 320 ? ["a panel is too small"] : []);
})"""


def faults(browser, file, width):
    page, found = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", lambda message: found.append(message.text))
    page.on("pageerror", lambda error: found.append(str(error)))
    page.on("request", lambda request: request.url == file.as_uri() or found.append(request.url))
    page.goto(file.as_uri())
    assert page.locator(".panels svg").count() >= 3
    if page.evaluate("document.documentElement.scrollWidth") > width:
        found.append("the page scrolls sideways")
    return found + page.evaluate(FAULTS)


def main():
    study = Study()
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "chromium is not on PATH"
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        small = ["--set", "grid=0.0008", "--set", "counts=[4]", "--set", "x=0.02", "--set", "y=0"]
        for name, settings in [("quickstart", []), ("weld-location", small)]:
            shutil.copy(Path("pipelines", f"{name}.yaml"), study.folder / "study.yaml")
            study.shmake("run", *settings)
            study.shmake("report", *settings)
            for width in [1280, 390]:
                found = faults(browser, study.folder / "study.html", width)
                assert not found, f"{name} at {width}: {found}"

        # The check can fail: a page that asks for a file is caught.
        spoiled = study.folder / "spoiled.html"
        spoiled.write_bytes((study.folder / "study.html").read_bytes() + b'<img src="absent.png">')
        assert any("absent.png" in fault for fault in faults(browser, spoiled, 1280))


if __name__ == "__main__":
    main()

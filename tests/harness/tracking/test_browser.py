"""The printed links, followed in headless Chromium."""

import re
import shlex
import shutil
import signal

import pytest
from playwright.sync_api import expect, sync_playwright

import benchkit

pytestmark = pytest.mark.slow

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
METHODS = ["multiple", "multikt", "source+1"]
NAME = "Ada's <b>first</b> & [last](x) `100%`"


def expect_runs(page, names):
    """From the top down. The grid keeps its rows in any order, and places them by their index."""
    rows = page.locator(".ag-pinned-left-cols-container .ag-row")
    expect(rows).to_have_count(len(names))
    for index, name in enumerate(names):
        expect(rows.and_(page.locator(f"[row-index='{index}']")).get_by_role("link")).to_have_text(name)


def expect_cells(page, row, cells):
    for tag, text in cells.items():
        expect(page.locator(f"[row-index='{row}'] [col-id='tags.`{tag}`']")).to_have_text(text)


def links_in(text):
    return dict(re.findall(r"(\w+): (http://\S+)", text))


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_the_links_open_the_leaderboard_the_report_and_the_curves(shell, cli, empty_store, drawing):
    # An earlier comparison, which must stay out of the leaderboard and the chart.
    cli.compare(f"--methods mean,multikt --run-name {shlex.quote(NAME)}", track=True)
    line = f"compare --methods {','.join(METHODS)} --splits 6 --targets 1 --jobs 0 --out second"
    with drawing():
        printed = links_in(cli.run(line).stdout)
    assert list(printed) == ["leaderboard", "report", "curves"]
    results = benchkit.load("second")
    scores = results.scores.query("metric == 'accuracy'").groupby("method")["mean"].mean()
    ranked = list(scores.sort_values(ascending=False).index)
    test = results.overall.query("metric == 'accuracy' and b == 'source+1'").iloc[0]
    port = shell.free_port()
    stored = empty_store.read_bytes()
    ui = shell.start(f"ui --port {port}")
    links = links_in("".join(ui.stdout.readline() for _ in range(6)))
    for name, link in printed.items():
        assert links[name] == link.replace(":5000/", f":{port}/")

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)

        page = browser.new_context(viewport={"width": 1400, "height": 850}).new_page()
        page.route(lambda url: not url.startswith(("http://127.0.0.1", "blob:")), lambda route: route.abort())

        def open_link(link):
            page.goto("about:blank")  # or only the part after # would change
            page.goto(link, timeout=120_000)

        open_link(links["leaderboard"])
        expect_runs(page, ranked)
        cells = {
            "score": f"{100 * scores['source+1']:.1f}",
            "difference": f"{-100 * test.difference:+.2f}",
            "adjusted p": f"{test.p_adjusted:.3g}",
            "decision": {"better": "worse", "worse": "better"}.get(test.decision, test.decision),
            "holds": "on new rows of these classes",
        }
        expect_cells(page, ranked.index("source+1"), cells)
        page.screenshot(path="leaderboard.png")

        page.get_by_role("button", name="Views").click()
        page.get_by_text("Comparisons", exact=True).click()
        expect_runs(page, ["Summary: multiple against multikt and source+1 on digits", NAME])
        expect_cells(page, 1, {"outcome": "multikt against mean: undecided"})

        open_link(links["methods"])
        page.get_by_test_id("search-box").fill("params.method = 'multikt'")
        page.keyboard.press("Enter")
        expect_runs(page, ["multikt", "multikt"])
        expect_cells(page, 1, {"benchkit.name": NAME})

        open_link(links["report"])
        report = page.frame_locator("iframe")
        expect(report.locator(".verdict")).to_contain_text("On digits, by accuracy")
        assert report.locator("html").evaluate("page => page.scrollWidth <= page.clientWidth")
        assert report.locator("img").first.evaluate("image => image.naturalWidth") > 0
        page.screenshot(path="report.png")

        open_link(links["curves"])
        chart = page.locator(".js-plotly-plot").first
        # MLflow draws each curve twice: as logged, and smoothed.
        expect(chart.locator(".scatterlayer .trace")).to_have_count(2 * len(METHODS))
        curves = chart.evaluate("c => c.data.filter(t => t.hoverinfo != 'skip').map(t => [t.name, t.x])")
        assert sorted(curves) == [[method, [5, 10, 15, 20]] for method in sorted(METHODS)]
        page.screenshot(path="curves.png")

        # As in an MLflow that knows no views, and after the curves, whose filter must not have stuck.
        open_link(links["leaderboard"].replace("viewStateShareKey", "ignored"))
        expect_runs(page, [*ranked, re.compile("Summary"), *[re.compile("mean|multikt")] * 2, NAME])
        page.get_by_role("link", name=ranked[0]).first.click()
        plain = page.get_by_role("link", name="Runs", exact=True).and_(page.locator("[href*=orderByKey]"))
        open_link(f"http://127.0.0.1:{port}/{plain.get_attribute('href')}")
        expect_runs(page, ranked)
        browser.close()

    ui.send_signal(signal.SIGTERM)
    shell.finish(ui, 130)
    shell.wait_for(lambda: not shell.listens(port))
    assert empty_store.read_bytes() == stored

"""The printed link and the report, in headless Chromium. The module has one server and one browser."""

import io
import re
import shutil
import signal
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import benchkit

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
NAME = "Ada's <b>first</b> & [last](x) `100%`"

pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")]


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


def open_page(browser, width=1366):
    context = browser.new_context(viewport={"width": width, "height": 768})
    context.set_default_timeout(60_000)
    context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
    return context.new_page()


def follow(page, name):
    """Click a link, which MLflow opens in a new tab."""
    with page.context.expect_page() as opened:
        page.get_by_role("link", name=name).click()
    return closing(opened.value)


def read_runs(store):
    """Return the schema's version and all that was logged. MLflow's server may keep other things."""
    with closing(sqlite3.connect(store)) as database:
        tables = ("alembic_version", "runs", "tags", "params", "metrics")
        return [database.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


@pytest.fixture(scope="module")
def served(module_cli, module_shell, make_store, drawing, browser):
    """A comparison with a warning, the UI that serves it, and a page that has never seen MLflow."""
    store = make_store(module_cli.folder / "benchkit-runs")
    methods = "ncm,lda,sklearn.dummy.DummyClassifier"
    line = (
        f"compare --methods {methods} --scenario holdout --shots 5 --splits 6 --jobs 0 --no-cache --out out"
    )
    with drawing():
        printed = module_cli.run([*line.split(), "--rename", "lda=Ours", "--run-name", NAME]).stdout
    port, stored = module_shell.free_port(), read_runs(store)
    ui = module_shell.start(f"ui --port {port}", cwd=module_cli.folder)
    links = dict(ui.stdout.readline().strip().split(": ") for _ in range(4))
    assert re.findall(r"http://\S+", printed) == [links["leaderboard"].replace(f":{port}/", ":5000/")]
    results = benchkit.load(module_cli.folder / "out")
    yield SimpleNamespace(links=links, port=port, results=results, page=open_page(browser))
    ui.send_signal(signal.SIGTERM)
    module_shell.finish(ui, 130)
    module_shell.wait_for(lambda: not module_shell.listens(port))
    assert read_runs(store) == stored


def test_the_printed_link_survives_reload_and_back(served):
    page, test = served.page, served.results.overall.iloc[0]

    def expect_leaderboard():
        expect(page.get_by_text("On digits, by accuracy")).to_be_in_viewport()
        expect(page.get_by_text(NAME).first).to_be_visible()
        expect(page.get_by_role("listitem").filter(has_text="Warning:")).to_contain_text("gave one answer")
        cells = page.get_by_role("row").filter(has_text="Ours").get_by_role("cell")
        expect(cells.nth(2)).to_contain_text(f"{-100 * test.difference:+.2f}")
        expect(cells.nth(3)).to_have_text(f"{test.p:.3g}")

    page.goto(served.links["leaderboard"])
    expect_leaderboard()
    page.reload()
    expect_leaderboard()
    assert "/artifacts/leaderboard.md" in page.url  # so the address bar can be forwarded
    page.get_by_role("tab", name="Overview").click()
    expect(page.get_by_text("About this run")).to_be_visible()
    page.go_back()
    expect_leaderboard()


def test_the_leaderboard_links_to_the_report_and_the_curves(served):
    served.page.goto(served.links["leaderboard"])
    with follow(served.page, "Report") as page:
        report = page.frame_locator("iframe")
        expect(report.locator("h1")).to_have_text(NAME)
        assert report.locator("html").evaluate("page => page.scrollWidth <= page.clientWidth")
    with follow(served.page, "Curves") as page:
        expect(page.locator("img[src^='blob:']").first).to_be_visible()


def test_the_bare_address_leads_to_the_comparisons(served):
    page = served.page
    page.goto("about:blank")  # or only the part after # would change
    page.goto(f"http://127.0.0.1:{served.port}")
    page.get_by_role("link", name="benchkit", exact=True).click()
    with follow(page, "Comparisons") as page:
        expect(page.locator(".ag-pinned-left-cols-container .ag-row").get_by_role("link")).to_have_text(
            [NAME]
        )
        expect(page.locator("[row-index='0'] [col-id='tags.`outcome`']")).to_contain_text("against ncm")


@pytest.fixture(scope="module")
def report(tmp_path_factory, drawing):
    names = [f"sklearn.linear_model.Method{number}" for number in range(6)]
    index = pd.MultiIndex.from_product(
        [names, ["digits", "eurosat-small", "scene15"], [1, 5], range(8)],
        names=["method", "dataset", "shots", "split"],
    )
    values = np.random.default_rng(0).uniform(0.3, 0.4, len(index)) + index.codes[0] / 20
    scores = index.to_frame(index=False).assign(accuracy=values)
    with drawing():
        return benchkit.report(
            scores, test_share=0.2, run_name=NAME, out=tmp_path_factory.mktemp("report")
        ).folder


@pytest.mark.parametrize("width", [1366, 390])
def test_the_report_opens_with_the_answer_and_clips_nothing(width, report, browser):
    page = open_page(browser, width)
    page.goto((report / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text(NAME)
    expect(page.locator(".verdict")).to_be_in_viewport()
    if width > 1000:
        expect(page.locator("table").first).to_be_in_viewport(ratio=1)
    assert page.locator("img:visible").count() == 1 and page.evaluate("document.body.scrollHeight") < 4 * 768
    page.locator("details").evaluate_all("sections => sections.forEach(section => section.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("td, th").evaluate_all(
        "cells => cells.every(c => c.scrollWidth <= c.clientWidth + 1)"
    )
    frames = page.locator(".scroll").all()
    wide = [frame for frame in frames if frame.evaluate("frame => frame.scrollWidth > frame.clientWidth")]
    assert bool(wide) == (width < 1000)

    def has_shadow(frame):
        image = Image.open(io.BytesIO(frame.screenshot())).convert("L")
        return image.getpixel((image.width - 2, 2)) < 220

    for frame in wide[:2]:
        assert has_shadow(frame)
        frame.evaluate("frame => frame.scrollLeft = frame.scrollWidth")
        assert not has_shadow(frame)
        assert frame.locator("td").first.bounding_box()["x"] == pytest.approx(
            frame.bounding_box()["x"], abs=1
        )

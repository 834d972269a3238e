"""The report in headless Chromium, with no network."""

import shutil
from itertools import combinations

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from dapgc import api
from dapgc.views.report import report
from tests.random_models import random_model
from tests.views_models import evaluated, fitted_tree, linear_model, with_awkward_names

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
BOXES = """() => [...document.querySelectorAll("#graph .box")].map((box) => ({
    frame: box.querySelector("rect").getBoundingClientRect().toJSON(),
    font: parseFloat(getComputedStyle(box).fontSize) * box.getScreenCTM().a,
    lines: [...box.querySelectorAll("text")].map((text) => text.getBoundingClientRect().toJSON()),
}))"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def open_report(browser, tmp_path):
    """Fails the test if the page asks for anything, opens a dialog or logs a message."""
    file, events = tmp_path / "report.html", []
    page = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
    page.on("request", lambda request: request.url == file.as_uri() or events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))

    def load(model, evaluation=None):
        file.write_text(report(model, evaluation), encoding="utf-8")
        page.goto(file.as_uri())
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield load
    page.close()
    assert not events


def overlap(a, b):
    return (
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
    )


def is_in_view(page, selector, pane):
    inner, outer = (
        page.locator(each).first.evaluate("(element) => element.getBoundingClientRect().toJSON()")
        for each in (selector, pane)
    )
    return overlap(inner, outer)


@pytest.mark.parametrize(
    "make",
    [
        lambda: fitted_tree(5)[1],
        lambda: fitted_tree(200)[1],
        lambda: random_model(1, nodes=30),
        lambda: random_model(1, nodes=200),
    ],
    ids=["tree of 5", "tree of 200", "graph of 30", "graph of 200"],
)
def test_the_graph_is_legible(open_report, make):
    model = make()
    page = open_report(model)
    boxes = page.evaluate(BOXES)
    whole = page.locator("#graph .box:not([data-to])").count()
    assert whole == len(model.graph.nodes) + len(list(model.graph.leaves()))
    assert page.locator("#graph .edge").count() == 2 * len(model.graph.nodes)
    assert not any(overlap(a["frame"], b["frame"]) for a, b in combinations(boxes, 2))
    for box in boxes:
        assert box["font"] >= 10
        assert all(line["width"] < box["frame"]["width"] for line in box["lines"])
    assert is_in_view(page, '[data-name="n0"]', "#graph")


def test_a_click_in_the_overview_reaches_a_nodes_program(open_report):
    _, model = fitted_tree(200)
    page = open_report(model)
    page.click("#zoom-fit")
    assert (
        page.locator("#graph svg").bounding_box()["width"] <= page.locator("#graph").bounding_box()["width"]
    )
    page.click('[data-name="n150"]')
    assert f"if acc >= {model.graph.nodes[150].threshold} then" in page.locator("#node-150 pre").inner_text()
    assert is_in_view(page, "#node-150 pre", "#nodes")
    assert is_in_view(page, '[data-name="n150"]', "#graph")
    page.click("#node-3 h3 a")
    assert is_in_view(page, '[data-name="n3"]', "#graph")


def test_a_pointer_leads_to_its_shared_node(open_report):
    page = open_report(random_model(1, nodes=60))
    pointer = page.locator("#graph .box[data-to]").first
    index, answer = pointer.get_attribute("data-name")[1:].split("_")
    number = pointer.text_content().split()[-1]
    assert (
        f"{'then' if answer == 'yes' else 'else'} go to node {number}"
        in page.locator(f"#node-{index}").inner_text()
    )
    pointer.click()
    assert is_in_view(page, f'[data-name="n{number}"]', "#graph")
    assert is_in_view(page, f"#node-{number} pre", "#nodes")


@pytest.mark.parametrize("classes", [3, 60])
def test_a_team_is_legible_and_lists_every_bid(open_report, classes):
    model = with_awkward_names(linear_model(classes))
    page = open_report(model)
    boxes = page.evaluate(BOXES)
    assert len(boxes) == 1 + min(classes, 5)
    assert all(line["width"] < box["frame"]["width"] for box in boxes for line in box["lines"])
    assert page.locator("#node-0 .bid").count() == classes
    assert page.locator("script").count() == 1
    page.click('[data-name="n0"]')
    assert page.locator("#node-0 pre").inner_text().count(" bids acc") == classes


def test_users_text_stays_text(open_report):
    page = open_report(with_awkward_names(fitted_tree(20, classes=6)[1]))
    assert page.locator("script").count() == 1
    assert page.title().startswith("A model of </title><script>")
    for part in ("#graph", "#nodes", "#importance", "#classes", "#confusion"):
        text = page.locator(part).text_content()
        assert "<script>alert(1)</script>" in text and "$x$" in text


def test_every_section_is_there_and_given_rows_replace_the_estimate(open_report):
    _, model = fitted_tree(5, classes=2)
    page = open_report(model, evaluated(model.schema.labels, [0, 0, 0, 1], [0, 0, 1, 1]))
    assert page.locator("#front img, #curve img").count() == 2
    assert page.locator("#confusion td").all_inner_texts() == ["2", "1", "0", "1"]
    assert page.locator("#cost div").first.inner_text().split() == ["75.0%", "accuracy"]
    assert "bytes" in page.locator("#cost").inner_text()


def test_given_rows_bring_the_roc_and_calibration_plots(open_report):
    model = with_awkward_names(linear_model(6))
    columns = {slot.name: range(6) for slot in model.schema.slots}
    frame = pd.DataFrame(columns | {model.schema.target: model.schema.labels})
    page = open_report(model, api.evaluate(model, frame)[0])
    assert page.locator("#probabilities img").count() == 2
    assert "AUC" in page.locator("#cost").inner_text()


def test_many_classes_get_a_heat_map(open_report):
    page = open_report(fitted_tree(5, classes=300)[1])
    assert page.locator("#confusion img").count() == 1
    assert page.locator("#classes tr").count() == 301


def test_a_model_without_nodes_or_an_estimate(open_report):
    assert len(open_report(random_model(0, nodes=0)).evaluate(BOXES)) == 1


def test_the_same_model_gives_the_same_page():
    _, model = fitted_tree(20, classes=40)
    assert report(model) == report(model)

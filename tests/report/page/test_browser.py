"""The page as a reader uses it, in headless Chromium."""

import csv
import re
from pathlib import Path

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks.report.page import save_diagram_page

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP_NAMES = ["</script><b id=x>", "=1+1", '@a,"b"', "東京", "Zürich", "-1"]
SECTION_KEYS = ["absorption", "stationary", "hitting"]


def render_diagram_page(G, directory, **options):
    path = directory / "diagram.html"
    save_diagram_page(G, path, **options)
    return path.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def ruin_html():
    """The report of a fair gambler's ruin on 0 to 4."""
    G = nx.DiGraph([(k, k + step) for k in (1, 2, 3) for step in (-1, 1)])
    return gw.analyze(G, start=1, sections=SECTION_KEYS).to_html()


@pytest.fixture(scope="module")
def path_report():
    G = nx.path_graph(MARKUP_NAMES)
    return gw.analyze(G, sections=["stationary"], title="</title><b id=x>")


@pytest.fixture(scope="module")
def grid_html(tmp_path_factory):
    G = nx.grid_2d_graph(21, 21)
    return render_diagram_page(G, tmp_path_factory.mktemp("grid"), pos={node: node for node in G})


def search(page, query):
    page.fill("#search", query)
    page.press("#search", "Enter")


def get_list_items(page, selector):
    """Return the ``{name: value}`` texts of a list in the details."""
    script = "items => items.map(item => [...item.children].map(child => child.textContent))"
    return dict(page.locator(f"#details {selector} li").evaluate_all(script))


def get_transform(page):
    """Return the x offset, the y offset and the scale of the diagram."""
    group = page.locator(".scene > g").first
    expect(group).to_have_attribute("transform", re.compile("scale"))
    return [float(text) for text in re.findall(r"-?[\d.]+", group.get_attribute("transform"))]


def test_hitting_results_and_distribution_match_gamblers_ruin(open_page, ruin_html):
    page = open_page(ruin_html)
    results = page.locator("#hitting-result dd")
    page.select_option("#hitting-target", label="4")
    # From k, the walk reaches N with probability k / N, in (N^2 - k^2) / 3 steps if it does.
    expect(results).to_have_text(["0.25", "∞", "5 steps"])
    expect(page.locator("#legend-title")).to_have_text("Probability of reaching 4")
    page.click("#swap")
    expect(results).to_have_text(["0", "∞"])
    page.select_option("#distribution-start", label="1")
    page.fill("#time", "3")
    expect(page.locator("#time-text")).to_have_text("step 3")
    assert get_list_items(page, "") == {"0": "0.6250", "2": "0.2500", "4": "0.1250"}
    page.click("#play")
    expect(page.locator("#time-text")).not_to_have_text("step 3")


def test_selection_shows_hidden_transitions_and_quantities(open_page, ruin_html):
    page = open_page(ruin_html)
    visible_edges = page.locator(".edge:visible")
    expect(visible_edges).to_have_count(6)
    page.fill("#edge-level", "0")
    expect(visible_edges).to_have_count(0)
    page.locator(".node", has_text="1").first.click()
    expect(visible_edges).to_have_count(3)
    assert get_list_items(page, ".outgoing") == {"0": "0.5", "2": "0.5"}
    assert get_list_items(page, ".incoming") == {"2": "0.5"}
    assert get_list_items(page, ".quantities")["Mean absorption time"] == "3"  # k (N - k)
    page.keyboard.press("Escape")
    expect(visible_edges).to_have_count(0)
    fills = "nodes => new Set(nodes.map(node => node.getAttribute('fill'))).size"
    page.select_option("#color", label="Absorption probability: 4")
    assert page.locator(".node").evaluate_all(fills) == 5


def test_names_remain_text_in_search_tables_and_csv(open_page, path_report):
    page = open_page(path_report.to_html())
    assert page.title() == "</title><b id=x>"
    for query, name in [("</scr", MARKUP_NAMES[0]), ("東", "東京"), ("ZURI", "Zürich")]:
        search(page, query)
        expect(page.locator("#details h3")).to_have_text(name)
    expect(page.locator("#x")).to_have_count(0)
    expect(page.locator(".chart text", has_text="東京")).to_have_count(1)
    with page.expect_download() as download:
        page.click(".download")
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
        probabilities = {row[0]: row[1] for row in list(csv.reader(file))[1:]}
    assert probabilities == {
        **dict.fromkeys([MARKUP_NAMES[0], "-1"], "0.1"),
        **dict.fromkeys(["'=1+1", '\'@a,"b"', "東京", "Zürich"], "0.2"),
    }


def test_table_sorts_filters_pages_and_links_to_diagram(open_page, grid_html):
    page = open_page(grid_html)
    names, status = page.locator("tbody td:first-child"), page.locator("[role=status]")
    expect(status).to_have_text("15 of 441 rows")
    page.click(".show-more")
    expect(names).to_have_count(215)
    for _ in range(2):
        page.locator("th button", has_text="Degree").press("Enter")
    assert set(names.all_inner_texts()[:4]) == {"(0, 0)", "(0, 20)", "(20, 0)", "(20, 20)"}
    page.fill(".data-table input", "(20, 1")
    expect(status).to_have_text("11 matching rows")
    page.locator("tbody button", has_text="(20, 15)").click()
    expected = dict.fromkeys(["(19, 15)", "(20, 14)", "(20, 16)"], "0.3333")
    assert get_list_items(page, ".outgoing") == expected
    expect(page.locator("#labels .is-selected")).to_have_text("(20, 15)")


def test_pan_and_zoom_by_mouse_keyboard_and_touch(open_page, grid_html):
    page = open_page(grid_html, width=390, has_touch=True)
    _, _, fit_scale = fitted = get_transform(page)
    box = page.locator("#viewport").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.wheel(0, -150)
    expect(page.locator("#viewport")).to_have_class(re.compile("is-zoomed"))
    left, top, scale = get_transform(page)
    page.mouse.down()
    page.mouse.move(x + 30, y - 20)
    page.mouse.up()
    page.keyboard.press("ArrowLeft")
    assert get_transform(page) == pytest.approx([left + 30 + 60, top - 20, scale])
    page.keyboard.press("0")
    assert get_transform(page) == pytest.approx(fitted)
    session = page.context.new_cdp_session(page)
    for kind, offsets in [("touchStart", (-30, 30)), ("touchMove", (-90, 90)), ("touchEnd", ())]:
        points = [{"x": x + offset, "y": y, "id": k} for k, offset in enumerate(offsets)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert get_transform(page)[2] == pytest.approx(3 * fit_scale)


@pytest.mark.parametrize("has_script", [True, False])
def test_long_names_are_legible_and_in_view_at_390_pixels(open_page, has_script, funnel_html):
    page = open_page(funnel_html, 390, ".node:visible", java_script_enabled=has_script)
    if has_script:
        get_transform(page)
    names = page.locator(".node text:visible, .node-name")
    expect(names).to_have_count(12)
    assert names.first.bounding_box()["height"] >= 2 * 8  # Two lines.
    expect(page.locator("#absorption li").first).to_be_visible()
    expect(page.locator("#absorption figure svg").first).to_be_visible()
    expect(page.locator(".chart .legend-entry").last).to_have_text(
        "Purchase completed successfully"
    )
    expect(page.locator("#search")).to_be_visible(visible=has_script)
    right_edges = "elements => elements.map(element => element.getBoundingClientRect().right)"
    assert max(page.locator("td, th, select, .chart svg").evaluate_all(right_edges)) <= 390


@pytest.fixture(scope="module")
def funnel_html():
    stages = [f"Stage {k} of the checkout process" for k in range(10)]
    G = nx.path_graph([*stages, "Purchase completed successfully"], nx.DiGraph)
    G.add_edges_from((stage, "Left the site without purchase") for stage in stages)
    return gw.analyze(G, sections=["absorption"]).to_html()


def test_outputs_in_one_notebook_are_independent(open_page, path_report):
    output = path_report._repr_html_()
    page = open_page(f"<!DOCTYPE html><meta charset=utf-8>{output}{output}", 900, "iframe")
    first, second = page.frames[1:]
    search(first, "Zürich")
    search(second, "東京")
    expect(first.locator("#details h3")).to_have_text("Zürich")
    expect(second.locator("#details h3")).to_have_text("東京")
    expect(page.locator("pre:visible, #x")).to_have_count(0)
    first.click("#summary a")
    expect(first.locator("#details h3")).to_have_text("Zürich")
    assert first.evaluate("document.documentElement.scrollHeight <= innerHeight")


def test_script_formats_numbers_as_the_static_table_does(open_page, tmp_path):
    values = [0, 1 / 3, -2.5, 1 - 1e-9, 1e-4, 3e-5, 999.96, 1234567.8, 1.5e15, 1e-300, float("inf")]
    expected = ["0", "0.3333", "-2.5", "0.999999999", "0.0001", "3e-05", "1000", "1,234,568"]
    expected += ["1.5e+15", "1e-300", "∞"]
    html = render_diagram_page(nx.path_graph(len(values)), tmp_path, color=values)
    assert re.findall(r'</td><td class="number">([^<]*).*', html) == expected
    expect(open_page(html).locator("td:nth-child(2)")).to_have_text(expected)

"""The page in headless Chromium, with an English classifier, a Persian one and an extraction model."""

import csv
import json
import shutil
from urllib.parse import urlsplit

import pytest
from selenium import webdriver
from selenium.webdriver import Keys

from indicator_bert import Extractor
from indicator_bert.serving.scheduler import TIME_SLICE_SECONDS
from support.server_process import wait_until
from support.tiny_models import FIRE, read_sample

CHROMIUM_ARGUMENTS = """--headless --no-sandbox --disable-gpu --disable-quic --no-first-run
    --disable-background-networking --disable-component-update --disable-sync --window-size=1000,900"""
LID = "The <e1>lid</e1> of the <e2>jar</e2> is stuck."
BOOK = "<e1>کتاب</e1> در <e2>کیف</e2> بود."
DOCUMENT = "The fire caused the box. The rain fell into the jar."
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'> ${window.ran = 1} {{7*7}}"


class Page:
    """The page of `server`, in a tab of its own."""

    def __init__(self, browser, server):
        self.browser, self.server = browser, server
        browser.switch_to.new_window("tab")
        self.tab = browser.current_window_handle
        browser.get(server.url)
        wait_until(lambda: browser.execute_script("return window.relationPage !== undefined"))
        [self.box] = wait_until(lambda: self.find_all("#text textarea"))

    def find_all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def get_texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent)"
        return self.browser.execute_script(script, selector)

    def get_style(self, selector, name, pseudo_element=None):
        script = "return getComputedStyle(arguments[0], arguments[2]).getPropertyValue(arguments[1])"
        return self.browser.execute_script(script, self.find(selector), name, pseudo_element)

    def get_pairs(self):
        return list(zip(*(self.get_texts(f".relation td:nth-child({n}) .mention") for n in (1, 2)), strict=True))

    def paste(self, text):
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input', {bubbles: true}))"
        self.browser.execute_script(script, self.box, text)

    def submit(self, text):
        self.paste(text)
        self.box.send_keys(Keys.ENTER)

    def wait_for_output(self):
        wait_until(lambda: self.find_all("#output:not(.busy) :is(#summary, #error):not(:empty)"))

    def clear(self):
        # The first value makes the second a change, even if the box was empty.
        for text in ("…", ""):
            self.paste(text)
            wait_until(lambda: not self.find_all(":is(#summary, #error, #results):not(:empty)"))

    def analyze(self, text):
        self.submit(text)
        self.wait_for_output()


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("install chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in [*CHROMIUM_ARGUMENTS.split(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture(scope="module")
def loaded_pages():
    return {}


@pytest.fixture
def open_page(request, browser, loaded_pages):
    """Return a function from the name of a server fixture to its page, with an empty box. Each page loads once."""

    def get_page(server_name):
        if server_name not in loaded_pages:
            loaded_pages[server_name] = Page(browser, request.getfixturevalue(server_name))
        page = loaded_pages[server_name]
        browser.switch_to.window(page.tab)
        page.clear()
        return page

    return get_page


@pytest.fixture
def page(open_page):
    return open_page("english")


def download_rows(page, directory):
    page.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(directory)})
    page.find("#download").click()
    wait_until((directory / "relations.csv").exists)
    with (directory / "relations.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_tagged_sentence_shows_its_entities_indicator_and_top_labels(page):
    page.analyze(FIRE)
    expected = page.server.pipeline(FIRE, top_k=5)
    assert page.get_pairs() == [("fire", "fuel")]
    assert page.get_texts("#results :is(.e1, .e2)") == ["fire", "fuel"]
    assert page.get_texts("#results .indicator") == ["was", "caused", "by"]
    assert page.get_texts("#results .label") == [result["label"] for result in expected]
    scores = [float(bar.get_attribute("value")) for bar in page.find_all("#results progress")]
    assert scores == pytest.approx([result["score"] for result in expected], abs=1e-4)


def test_two_tagged_lines_get_two_rows(page):
    page.analyze(f"{FIRE}\n{LID}")
    assert page.get_pairs() == [("fire", "fuel"), ("lid", "jar")]


def test_table_is_limited_and_download_has_all_relations(page, tmp_path, monkeypatch):
    monkeypatch.setattr("indicator_bert.serving.rendering.MAX_TABLE_ROWS", 101)
    text = " ".join(example.text for example in read_sample()[:100])
    relations = list(Extractor(page.server.pipeline, min_score=0)(text))
    expected = [(relation["head"]["text"], relation["tail"]["text"]) for relation in relations]
    page.analyze(text)
    rows = download_rows(page, tmp_path)
    assert page.get_pairs() == expected[:101]
    assert "first 101 rows" in page.find("#results .note").text
    assert [(row["head"], row["tail"]) for row in rows] == expected
    assert [row["label"] for row in rows] == [relation["label"] for relation in relations]


def test_download_escapes_formulas(page, tmp_path):
    page.analyze("<e1>=1+1</e1> در <e2>کیف</e2>")
    [row] = download_rows(page, tmp_path)
    assert (row["head"], row["tail"], row["sentence"]) == ("'=1+1", "کیف", "'=1+1 در کیف")


def test_progress_is_shown_and_a_second_submit_replaces_the_first(page):
    with page.server.blocker.block():
        page.submit(FIRE)
        wait_until(lambda: page.server.blocker.call_count)
        assert page.find("#status").text == "Finding relations…"
        assert page.find("#results").get_attribute("aria-busy") == "true"
        page.submit(LID)
    page.wait_for_output()
    assert page.get_pairs() == [("lid", "jar")]


def test_editing_the_text_removes_the_results(page):
    page.analyze(FIRE)
    page.box.send_keys(" Then")
    assert wait_until(lambda: page.get_pairs() == [])


def test_editing_the_text_cancels_the_work(page):
    with page.server.blocker.block(timeout=10 * TIME_SLICE_SECONDS):
        page.submit("The fire was caused by fuel. " * 3000)
        wait_until(lambda: page.server.blocker.call_count)
        page.paste("It rained.")
        wait_until(lambda: page.server.service.scheduler.job_count == 0)
    assert page.find("#status").text == ""


def test_clicking_an_example_fills_the_box_and_replaces_the_results(page):
    page.analyze(LID)
    button = page.find("#examples button")
    button.click()
    wait_until(lambda: page.box.get_attribute("value") == button.text)
    page.wait_for_output()
    assert page.get_texts("#results .sentence") == [read_sample("test")[0].text]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "The box is empty."),
        ("<e1>Rust ate the <e2>gate</e2>", "<e1> is never closed."),
        ("It rained a lot.\n" * 60_000, "The text has 1,020,000 characters, and the limit is 100,000."),
    ],
    ids=["empty", "unclosed tag", "over 1 MB"],
)
def test_invalid_input_gets_an_alert(page, text, message):
    page.paste(text)
    page.find("#submit").click()
    page.wait_for_output()
    assert page.find("#output [role=alert]").text.startswith(message)


def test_entities_differ_by_more_than_colour(page):
    page.analyze(FIRE)
    assert [page.get_style(f"#results .{name}", "content", "::after") for name in ("e1", "e2")] == ['"e1"', '"e2"']


def test_results_are_announced_in_a_live_region(page):
    page.analyze(FIRE)
    label = page.server.pipeline(FIRE)[0]["label"]
    assert page.get_texts("#output [role=status]")[0].startswith(f"Classified 1 sentence. e1 fire, e2 fuel: {label}")


def test_page_explains_its_terms(page):
    assert "indicator is the words that signal the relation" in page.find("#help").text
    assert "Cause-Effect(e2,e1) from e2 to e1" in page.find("#help").text


@pytest.mark.parametrize(("server_name", "language"), [("english", "English"), ("persian", "Persian")])
def test_page_names_the_language_of_the_model(open_page, server_name, language):
    assert f"relations in {language} text" in open_page(server_name).find("#introduction").text


@pytest.mark.parametrize(
    ("server_name", "text", "direction"),
    [
        ("english", BOOK, "rtl"),
        ("persian", BOOK, "rtl"),
        ("persian", "<e1>USB</e1> در <e2>کیف</e2> بود.", "rtl"),
        ("persian", "<e1>کتاب</e1> was in the <e2>bag</e2>.", "ltr"),
    ],
)
def test_direction_follows_the_majority_script(open_page, server_name, text, direction):
    page = open_page(server_name)
    page.analyze(text)
    first, second = page.find_all("#results :is(.e1, .e2)")
    assert page.get_style("#text textarea", "direction") == direction
    assert ("rtl" if first.rect["x"] > second.rect["x"] else "ltr") == direction


def test_model_without_tagger_asks_for_tags(open_page):
    page = open_page("persian")
    page.analyze("کتاب در کیف بود.")
    assert "Tag two entities" in page.find("#error").text


def test_extraction_model_shows_typed_entities_a_graph_and_a_table(open_page):
    page = open_page("extraction")
    page.analyze(DOCUMENT)
    expected = page.server.pipeline(DOCUMENT, return_entities=True)
    triples = [(relation["head"], relation["label"], relation["tail"]) for relation in expected["relations"]]
    assert triples
    assert page.get_texts("#entities .mention") == [entity["text"] for entity in expected["entities"]]
    assert page.get_texts("#entities .type") == [entity["type"] for entity in expected["entities"]]
    assert page.get_pairs() == [(head["text"], tail["text"]) for head, _, tail in triples]
    assert {title.lower() for title in page.get_texts("#graph .edge title")} == {
        f"{head['text']} → {label} → {tail['text']}".lower() for head, label, tail in triples
    }


@pytest.mark.parametrize(("server_name", "text"), [("english", FIRE), ("persian", BOOK), ("extraction", DOCUMENT)])
def test_layout_fits_a_phone(open_page, browser, server_name, text):
    page = open_page(server_name)
    metrics = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        page.analyze(text)
        assert page.box.rect["width"] > 300
        assert min(bar.rect["width"] for bar in page.find_all("#results progress")) > 40
        assert page.find("#results table").rect["width"] <= 390
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.parametrize(
    ("server_name", "text"),
    [("english", f"<e1>{MARKUP}</e1> in <e2>it</e2>"), ("extraction", MARKUP)],
    ids=["tags", ""],
)
def test_markup_in_the_input_stays_text(open_page, browser, server_name, text):
    page = open_page(server_name)
    page.analyze(text)
    assert "<" in page.find("#results").text
    assert page.find_all("#results :is(script, img)") == []
    assert browser.execute_script("return window.ran") is None


def test_page_requests_nothing_from_another_host(page, browser):
    page.analyze(FIRE)
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert {urlsplit(url).hostname for url in urls if url.startswith("http")} == {"127.0.0.1"}
    assert browser.execute_script("return window.gradio_config.analytics_enabled") is False

"""report.html, in a real browser."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from gss.io.audio import Audio
from gss.io.records import Recording, Segment
from tests.support.scenes import TURNS
from tsasr.data.transcripts import Transcript
from tsasr.report.meeting import find_errors
from tsasr.report.page import Entry, write_page

MARKUP = "</p><script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\"> &amp;"


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "window-size=1100,700", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def turns(texts, rename=str):
    return [
        Segment("room", rename(who), a, b, f"u{n}", text)
        for n, ((who, a, b), text) in enumerate(zip(TURNS, texts, strict=True))
    ]


def show(browser, room, heard, errors=None, name="room"):
    recording = Recording("room", (room / "room.wav",))
    write_page(room / "report.html", name, Audio(recording), [Entry(s, recording) for s in heard], errors)
    browser.get((room / "report.html").as_uri())
    return lambda selector: browser.find_elements("css selector", selector)


def test_a_click_plays_before_or_after(browser, room):
    find = show(browser, room, turns("abcd"))
    for selector, seconds in (("#s2 button", 2.5), ("#s2 button + button", 10), (".lane a", 10), ("#s1 button", 3)):
        find(selector)[0].click()
        WebDriverWait(browser, 10).until(lambda _: find("audio")[0].get_property("currentTime") > 0)
        assert find("audio")[0].get_property("duration") == pytest.approx(seconds, abs=0.1)
    assert [len(find(selector)) for selector in (".lane", ".lane a", "article", ".playing")] == [2, 4, 4, 1]
    assert not browser.get_log("browser")


def test_text_stays_text(browser, room):
    heard = turns([MARKUP] * 4, lambda who: f'"><b>{who}')
    errors = find_errors(Transcript(turns("abcd", lambda who: f'"><b>{who}'), False, True), heard, normalize="none")
    find = show(browser, room, heard, errors, "</title><i>")
    assert browser.title == find("h1")[0].text == "</title><i>" and not find("img, i, b b")
    assert find(".text")[0].text == MARKUP and "<script>" in find(".errors")[0].text


@pytest.mark.parametrize("rename", [str, str.lower])
def test_errors_stand_with_their_segment(browser, room, rename):
    if rename is str.lower:
        pytest.importorskip("meeteval")
    said = Transcript(turns(["red green blue", "cat dog", "sun moon", "up down"]), False, True)
    heard = turns(["Red, blue.", "cat dog", "sun noon", "up and down"], rename)
    find = show(browser, room, heard, find_errors(said, heard))
    assert [find(s)[0].text for s in ("#s0 del", "#s2 mark", "#s3 ins")] == ["green", "moon noon", "and"]
    assert not find("#s1 .errors") and "WER 33.33%" in find("#summary")[0].text

import pytest

from gaedist.reports import run_report, search_report
from tests.reports.examples import REPORT, checks, manifest, search, trial
from tests.support.browser import page  # noqa: F401

MARKUP = '"></title></text></svg><script>window.ran = 1</script><img src="x.png" onerror="window.ran = 1">'


@pytest.fixture
def show(page, tmp_path):  # noqa: F811
    """Opens a report, and checks that it loaded nothing else and that no markup came alive."""

    def show(html):
        file, requests, complaints = tmp_path / "report.html", [], []
        file.write_bytes(html.encode())
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(file.as_uri())
        assert requests == [file.as_uri()]
        assert complaints == []
        assert page.evaluate("window.ran") is None
        assert page.locator("script, img").count() == 0
        return page

    return show


def test_search_report_shows_the_trials_and_keeps_markup_as_text(show):
    trials = [trial(0.87), trial(0.85, 2, 16), trial(0.9, 4, MARKUP, status="stopped")]
    failed = trial(None, 8, 64, error=MARKUP)

    shown = show(search_report(MARKUP, search(*trials, failed, best=1, importances={MARKUP: 1.0})))

    assert shown.locator("h1").inner_text() == MARKUP
    assert shown.locator("#trials .status").all_inner_texts() == ["finished", "finished", "stopped", "failed"]
    assert shown.locator("#trials .error").last.inner_text() == MARKUP
    assert [mark.is_visible() for mark in shown.locator("#map .mark").all()] == [True] * 4
    assert shown.locator("#map .label.winner").text_content() == "0.8500"
    assert shown.locator("#curves .line").count() == 3


def test_run_report_shows_the_curves_and_keeps_markup_as_text(show):
    shown = show(run_report(MARKUP, manifest(checks(0.9, 0.8), note=MARKUP), REPORT))

    assert shown.locator("h1").inner_text() == MARKUP
    assert MARKUP in shown.locator("#settings").inner_text()
    assert [line.is_visible() for line in shown.locator(".stage .line").all()] == [True] * 2

import json
import re
from pathlib import Path

from support.tiny_models import FIRE, SAMPLE


def test_the_report_is_self_contained_and_sorts_errors_by_score(cli, trained):
    result = cli("evaluate", trained, SAMPLE / "test.tsv", "--report=pages/report.html", "--json")
    page, results = Path("pages/report.html").read_text(), json.loads(result.out)
    lower, upper = results["macro_f1_interval"]
    assert f"<bdi>{100 * results['macro_f1']:.2f}</bdi></td><td><bdi>{100 * lower:.2f} to {100 * upper:.2f}" in page
    assert page.count("<svg") == 2
    assert not re.search("src=|href=|<script|@import", page)
    assert str(trained.parent) not in page
    assert '<html lang="en" dir="ltr">' in page
    scores = re.findall(r"<td>([01]\.\d{3})</td>", page)
    assert len(scores) == round(results["rows"] * (1 - results["accuracy"]))
    assert scores == sorted(scores, reverse=True)


def test_the_report_highlights_spans_and_escapes_text(cli, trained, write):
    assert cli("evaluate", trained, write(f"<b>label\t<script>1</script> {FIRE}"), "--report=r.html").status == 0
    page = Path("r.html").read_text()
    assert not re.search("<script|<b>", page)
    assert "&lt;b&gt;label" in page
    assert '&lt;/script&gt; The <span class="e1">fire</span> <span class="indicator">was</span>' in page


def test_a_persian_report_is_right_to_left(cli, trained, write):
    assert cli("evaluate", trained, write("ظرف\t<e1>کتاب</e1> در <e2>کیف</e2> بود"), "--report=r.html").status == 0
    assert 'dir="rtl"' in Path("r.html").read_text("utf-8")


def test_the_report_never_replaces_the_input(cli, trained, write):
    path = write(f"Other\t{FIRE}", "rows.html")
    assert cli("evaluate", trained, path, "--report=rows.html").status == 1
    assert path.read_text() == f"Other\t{FIRE}"


def test_a_failed_write_keeps_the_previous_report(cli, trained, write, monkeypatch):
    def write_until_disk_is_full(path, text, encoding):
        path.write_bytes(text[:10].encode())
        raise OSError(28, "No space left on device")

    report = write("previous", "report.html")
    monkeypatch.setattr(Path, "write_text", write_until_disk_is_full)
    assert "report.html" in cli("evaluate", trained, write(f"Other\t{FIRE}"), "--report", report).err
    assert report.read_text() == "previous"

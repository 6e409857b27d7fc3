import json
import math
from itertools import count, islice
from pathlib import Path

import pytest

from indicator_bert import load_pipeline, read_examples
from indicator_bert.model import predictor
from support.accelerate_launch import launch_two_processes
from support.extraction_helpers import parse_output, save_classifier
from support.tiny_models import FIRE, SAMPLE, SENTENCES


def test_predictor_reads_one_window_ahead(trained):
    counter, [example] = count(), read_examples([FIRE])
    assert len(list(islice(load_pipeline(trained).predictor(example for _ in counter), 3))) == 3
    assert next(counter) == predictor.WINDOW_ROWS


def test_two_processes_write_each_row_once_and_in_order(cli, trained, write):
    path = write((SAMPLE / "train.tsv").read_text() * 9 + f"Other\t{FIRE}")
    lines = launch_two_processes("-m", "indicator_bert", "predict", trained, path, "--device=cpu").splitlines()
    expected_rows = parse_output(cli("predict", trained, path))
    assert len(expected_rows) == 480 * 9 + 1 > 2 * predictor.WINDOW_ROWS
    for row, expected in zip(map(json.loads, lines), expected_rows, strict=True):
        assert row == expected | {"score": pytest.approx(expected["score"], abs=1e-4)}


def test_interrupted_run_keeps_the_old_output_file(cli, trained, write, monkeypatch):
    argv = ["predict", trained, write(f"{FIRE}\n" * 5), "--output_file=new/out.jsonl"]
    assert cli(*argv).out == ""
    old_content, counter = Path("new/out.jsonl").read_text(), count()
    assert old_content.count("\n") == 5

    def interrupt_fourth_row(prediction):
        if next(counter) == 3:
            raise KeyboardInterrupt
        return {}

    monkeypatch.setattr(predictor.Prediction, "to_dict", interrupt_fourth_row)
    assert cli(*argv).status == 130
    assert [path.read_text() for path in Path("new").iterdir()] == [old_content]


@pytest.mark.parametrize(("name", "file_format"), [("out.csv", "csv"), ("out.tsv", "tsv"), ("out.xlsx", "excel")])
def test_output_file_has_the_format_of_its_suffix(cli, trained, write, name, file_format):
    path = write("\n".join(SENTENCES))
    expected = read_examples(parse_output(cli("predict", trained, path)))
    assert cli("predict", trained, path, "--output_file", name).status == 0
    assert read_examples(name, format=file_format) == expected


@pytest.mark.parametrize("option", ["--output_file", "--invalid_file"])
def test_input_is_not_overwritten(cli, trained, write, option):
    path = write(f"{FIRE}\nNo tags.")
    assert cli("predict", trained, path, "--skip_invalid", option, path.name).status == 1
    assert path.read_text() == f"{FIRE}\nNo tags."


def test_redirected_standard_input_is_not_overwritten(cli, trained, write, monkeypatch):
    path = write(FIRE)
    with path.open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert cli("predict", trained, "-", "--output_file", path).status == 1
    assert path.read_text() == FIRE


def test_nan_score_is_an_error(cli, encoder, write):
    result = cli("predict", save_classifier(encoder, "model", ["causes", "Other"], [math.nan, 0]), write(FIRE))
    assert (result.status, result.out) == (1, "")
    assert "NaN" in result.err

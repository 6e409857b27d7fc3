import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from indicator_bert import IndicatorBertForRelationClassification
from support.tiny_models import FIRE, SAMPLE

EXPECTED_RECORD = {
    "id": "1",
    "text": "The fire was caused by fuel.",
    "head": {"text": "fire", "start": 4, "end": 8},
    "tail": {"text": "fuel", "start": 23, "end": 27},
}


def test_convert_reads_standard_input_and_its_own_output_without_torch(write):
    code = "import sys; sys.modules['torch'] = None; from indicator_bert.cli import main; sys.exit(main())"

    def run_without_torch(*argv, text=""):
        return subprocess.check_output([sys.executable, "-c", code, *argv], input=text, text=True)

    converted = run_without_torch("convert", "-", text=f"NA\t{FIRE}")
    assert json.loads(converted) == EXPECTED_RECORD | {"label": "NA"}
    assert run_without_torch("convert", "-", text=converted) == converted
    assert "100.00" in run_without_torch("score", *[write("1\ta")] * 2)
    assert "predict" in run_without_torch("--help")


def test_invalid_rows_stop_convert_or_are_written_to_a_file(cli, write):
    path = write("\n".join([FIRE, *["<e1>open"] * 7, FIRE]))
    refused = cli("convert", path)
    assert (refused.status, refused.out) == (1, "")
    assert refused.err.count("is never closed") == 5 and "--skip_invalid" in refused.err
    skipped = cli("convert", "--skip_invalid", path)
    assert [json.loads(line)["id"] for line in skipped.out.splitlines()] == ["1", "9"]
    invalid_rows = [json.loads(line) for line in Path("data.txt.invalid.jsonl").read_text().splitlines()]
    assert [(row["place"], row["row"]["text"]) for row in invalid_rows] == [
        (f"line {line}", "<e1>open") for line in range(2, 9)
    ]


def test_predict_adds_a_label_a_score_and_the_indicator(cli, trained, write):
    prediction = json.loads(cli("predict", trained, "--device=cpu", write(FIRE)).out)
    assert 0 < prediction.pop("score") <= 1 and prediction.pop("label")
    assert prediction == EXPECTED_RECORD | {"indicator": "was caused by"}


def test_evaluate_and_score_agree_with_the_run(cli, trained):
    run_results = json.loads((trained / "test_results.json").read_text())
    evaluated = json.loads(cli("evaluate", trained, SAMPLE / "test.tsv", "--json").out)
    scored = json.loads(cli("score", trained / "test_predictions.txt", SAMPLE / "test.tsv", "--json").out)
    assert evaluated["per_relation"] == scored["per_relation"] == run_results["test_per_relation"]


def test_evaluate_reports_a_label_that_the_model_lacks(cli, trained, write):
    result = cli("evaluate", trained, write(f"Unseen\t{FIRE}"), "--json")
    assert "scored as misses: Unseen (1)" in result.err
    assert json.loads(result.out)["per_relation"]["Unseen"]["recall"] == 0


@pytest.mark.parametrize(
    ("corrupt_file", "message"),
    [
        (
            lambda directory: (directory / "model.safetensors").write_bytes(b"half"),
            "Cannot read model/model.safetensors",
        ),
        (lambda directory: (directory / "tokenizer.json").unlink(), "no tokenizer files"),
    ],
)
def test_an_incomplete_model_is_refused(cli, trained, write, tmp_path, corrupt_file, message):
    corrupt_file(shutil.copytree(trained, tmp_path / "model"))
    result = cli("predict", "model", write(FIRE))
    assert result.status == 1 and message in result.err


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_untagged_text_is_refused_before_the_model_loads(cli, trained, write, monkeypatch, command):
    monkeypatch.setattr(IndicatorBertForRelationClassification, "from_pretrained", None)
    result = cli(command, trained, write("The kettle released steam."))
    assert result.status == 1 and "line 1" in result.err and FIRE in result.err and "extract" in result.err


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["convert", "missing.csv"], "missing.csv"),
        (["convert"], "FILE or --dataset_name"),
        (["convert", "--dataset_name=no/such"], "cannot be loaded"),
        (["convert", "data.txt", "--encoding=klingon"], "klingon"),
        (["predict", "./no/such/model", "data.txt"], "no/such/model"),
        (["predict", ".", "data.txt"], "not an Indicator BERT model"),
        (["train", "--train_file=data.txt"], "--output_dir"),
        (["train", "--train_file=data.txt", "--output_dir=out", "--negative_label=zzz"], "zzz"),
        (["train", "--train_file=data.txt", "--output_dir=out", "--model_name_or_path=./no/such/one"], "no/such/one"),
        (["train", "--train_file=data.txt", "--output_dir=out", "--model_name_or_path=."], "encoder"),
    ],
    ids=str,
)
def test_cli_reports_invalid_arguments(cli, write, argv, message):
    write(f"a\t{FIRE}\nb\t{FIRE}")
    result = cli(*argv)
    assert result.status in (1, 2) and message in result.err and not result.out

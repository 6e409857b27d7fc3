import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indicator_bert import load_metric
from indicator_bert.evaluation.scorer import RelationScore, compute_scores
from support.tiny_models import FIRE

FORWARD, BACKWARD = "Cause(e1,e2)", "Cause(e2,e1)"
OFFICIAL_ROW = re.compile(
    r"(\S+) : +P = +(\d+)/\( *(\d+) \+ +(\d+)\) = +(\S+)% +R = +\d+/ *(\d+) = +(\S+)% +F1 = +(\S+)%"
)


@pytest.mark.parametrize(
    ("predictions", "references", "expected"),
    [
        ([BACKWARD], [FORWARD], RelationScore(correct=0, predicted=1, support=1, direction_errors=1)),
        ([FORWARD, FORWARD], [FORWARD, "Other"], RelationScore(correct=1, predicted=2, support=1, direction_errors=0)),
        ([FORWARD, "Other"], [FORWARD, BACKWARD], RelationScore(correct=1, predicted=1, support=2, direction_errors=0)),
        (
            ["cause (e1, e2) ", None],
            [FORWARD] * 2,
            RelationScore(correct=1, predicted=1, support=2, direction_errors=0),
        ),
    ],
)
def test_directions_are_pooled_and_the_negative_label_is_left_out(predictions, references, expected):
    assert compute_scores(predictions, references).relations == {"Cause": expected}


labels = st.sampled_from([FORWARD, BACKWARD, "Part(e1,e2)", "Part(e2,e1)", "Plain", "Other"])


@given(st.lists(st.tuples(labels, labels), min_size=1))
def test_scores_follow_their_definition(pairs):
    f1 = []
    for relation in {reference.split("(")[0] for _, reference in pairs} - {"Other"}:
        hits = sum(prediction == reference for prediction, reference in pairs if reference.startswith(relation))
        precision = hits and hits / sum(prediction.startswith(relation) for prediction, _ in pairs)
        recall = hits / sum(reference.startswith(relation) for _, reference in pairs)
        f1.append(hits and 2 * precision * recall / (precision + recall))
    summary = compute_scores(*zip(*pairs, strict=True)).summarize()
    assert summary["macro_f1"] == pytest.approx(sum(f1) / max(len(f1), 1))
    assert summary["accuracy"] == sum(prediction == reference for prediction, reference in pairs) / len(pairs)


@pytest.mark.parametrize("case", [1, 2, 3, 5])
def test_the_official_scorers_results_are_reproduced(cli, corpora, case):
    directory = corpora / "semeval/scorer-cases"
    official = (directory / f"result_scores{case}.txt").read_text().split("-- OFFICIAL >>>")[1]
    actual = json.loads(
        cli("score", directory / f"proposed_answer{case}.txt", directory / f"answer_key{case}.txt", "--json").out
    )

    def format_percentages(values, prefix=""):
        return tuple(f"{100 * values[prefix + name]:.2f}" for name in ("precision", "recall", "f1"))

    assert {
        name: (
            int(correct),
            int(same_direction) + int(reversed_count),
            int(reversed_count),
            int(support),
            precision,
            recall,
            f1,
        )
        for name, correct, same_direction, reversed_count, precision, support, recall, f1 in OFFICIAL_ROW.findall(
            official
        )
        if name != "_Other"
    } == {
        name: (row["correct"], row["predicted"], row["direction_errors"], row["support"], *format_percentages(row))
        for name, row in actual["per_relation"].items()
    }
    averages = re.findall(r"([\d.]+)%", official.split("Micro-averaged")[1])
    assert averages[:6] == [*format_percentages(actual, "micro_"), *format_percentages(actual, "macro_")]
    assert f"Coverage = {actual['answered']}/{actual['rows']} " in official


def test_the_official_malformed_case_is_refused_by_line(cli, corpora):
    directory = corpora / "semeval/scorer-cases"
    result = cli("score", directory / "proposed_answer4.txt", directory / "answer_key3.txt")
    assert (result.status, result.out) == (1, "")
    assert "proposed_answer4.txt, line 2:" in result.err


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        ("1\ta\n1\tb", "1\ta", "line 2: The id 1 is on an earlier line"),
        ("1\ta\n2\tb", "1\ta", "line 2: The id 2 is not in the key"),
        ("1 a", "1\ta", "line 1: Expected an id, a tab and a label"),
        ("1\tCause(e1,e2)", "1\tCause", "predictions give 'cause' a direction"),
        ("", "1\ta", "no lines"),
        ("1\tcafé".encode("cp1252"), "1\ta", "--encoding"),
    ],
)
def test_predictions_that_cannot_be_scored_are_refused(cli, write, predictions, references, message):
    result = cli("score", write(predictions, "predictions"), write(references, "references"))
    assert result.status == 1
    assert message in result.err


@pytest.mark.parametrize("key", ["\ufeffID\tLabel\r\n\r\n7\tz\r\n8\tz\r\n", f'7\t"{FIRE}"\nz\n\n8\t"{FIRE}"\nz\n'])
def test_the_key_may_be_a_label_file_or_labelled_data(cli, write, key):
    assert cli("score", write("8\tz\n7\tNA", "predictions"), write(key, "key")).out.endswith("(macro-F1): 66.67\n")


def test_the_evaluate_module_gives_the_same_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = load_metric().compute(
        predictions=[FORWARD, FORWARD, "x"], references=[FORWARD, BACKWARD, "x"], negative_label="x"
    )
    assert (result["macro_f1"], result["direction_errors"]) == (0.5, 1)


def test_the_evaluate_module_refuses_a_misspelt_negative_label():
    with pytest.raises(ValueError, match="'Othr' is not among"):
        load_metric().compute(predictions=["a", "Other"], references=["a", "Other"], negative_label="Othr")


def test_predictions_do_not_decide_the_negative_label():
    scores = compute_scores(["a", "no_relation"], ["a", "Other"])
    assert (scores.negative_label, scores.summarize()["macro_f1"]) == ("Other", 1.0)


def test_either_direction_of_a_symmetric_relation_is_correct():
    predictions, references = ["Spouse(e2,e1)", "spouse", BACKWARD], ["Spouse(e1,e2)", "Spouse(e1,e2)", FORWARD]
    assert compute_scores(predictions, references, symmetric_labels=["Spouse"]).relations == {
        "Cause": RelationScore(correct=0, predicted=1, support=1, direction_errors=1),
        "Spouse": RelationScore(correct=2, predicted=2, support=2, direction_errors=0),
    }


def test_the_score_command_takes_symmetric_labels(cli, write):
    paths = write(f"1\t{FORWARD}", "predictions"), write("1\tCause", "references")
    assert json.loads(cli("score", *paths, "--json", "--symmetric_labels", "Cause").out)["macro_f1"] == 1
    assert "'Cuase' is not among" in cli("score", paths[0], paths[0], "--symmetric_labels", "Cuase").err


def test_the_baseline_predicts_the_most_frequent_reference():
    baseline = compute_scores(["b"] * 5, ["a", "a", "a", "b", "Other"]).to_dict()["majority_baseline"]
    assert baseline == pytest.approx({"label": "a", "macro_f1": 0.375, "micro_f1": 2 / 3, "accuracy": 0.6})


def test_score_command_keeps_each_repeated_symmetric_labels_option(cli, write):
    predictions = write("1\tNear(e2,e1)\n2\tLike(e2,e1)\n", "predictions")
    references = write("1\tNear(e1,e2)\n2\tLike(e1,e2)\n", "references")
    result = cli("score", predictions, references, "--symmetric_labels=Near", "--symmetric_labels=Like", "--json")
    assert json.loads(result.out)["accuracy"] == 1

import json
from pathlib import Path

import pytest
import torch
from datasets import ClassLabel, Dataset, Features, List, Value
from indicator_bert.hub_card.handler import EndpointHandler

from indicator_bert import (
    Extractor,
    IndicatorBertForRelationClassification,
    InputError,
    load_pipeline,
    read_documents,
    read_examples,
)
from indicator_bert.data.label_sets import merge_label_sets
from support.tiny_models import FIRE
from support.trainers import read_suspects, train_tiny_model

MULTI_LABEL = "multi_label_classification"
LID, RAIN = "The <e1>lid</e1> of the <e2>jar</e2> is stuck.", "<e1>Rain</e1> and <e2>water</e2>"
LABELS = {FIRE: ["cause", "source"], LID: ["part"], RAIN: []}
ROWS = [{"text": f"{text} {number}", "labels": labels} for text, labels in LABELS.items() for number in range(40)]
TEST_ROWS = [{"text": text, "labels": labels} for text, labels in LABELS.items()]
EXPECTED = [{"cause", "source"}, {"part"}, {"no_relation"}]


@pytest.fixture(scope="module")
def result(encoder, tmp_path_factory):
    options = {"problem_type": MULTI_LABEL, "learning_rate": 1e-2, "num_train_epochs": 8, "save_strategy": "no"}
    splits = {"train_file": ROWS, "validation_file": ROWS, "test_file": TEST_ROWS}
    return train_tiny_model(encoder, tmp_path_factory.mktemp("multi_label"), **splits, **options)


def get_label_sets(outputs):
    return [{item["label"] for item in output} for output in outputs]


def test_pipeline_returns_the_labels_that_hold(result):
    pipeline = load_pipeline(result.output_dir)
    assert get_label_sets(pipeline(list(LABELS))) == EXPECTED
    assert all(item["score"] > 0.5 for output in pipeline(list(LABELS)) for item in output)
    assert len(pipeline(FIRE)) == 2
    assert len(pipeline(FIRE, top_k=1)) == 1
    assert len(pipeline(FIRE, top_k=None)) == 4


def test_run_scores_and_calibrates_sets(result):
    assert result.metrics["test_micro_f1"] == result.metrics["test_accuracy"] == 1
    assert result.metrics["test_per_relation"].keys() == {"cause", "source", "part"}
    assert result.model.config.temperature < 1
    assert {row["label"] for row in read_suspects(result.output_dir)} == {"cause; source", "part", "no_relation"}


def test_handler_and_export_return_the_labels_that_hold(cli, result):
    assert get_label_sets(EndpointHandler(str(result.output_dir))({"inputs": list(LABELS)})) == EXPECTED
    assert cli("export", result.output_dir, "export", "--fp32").status == 0
    assert get_label_sets(load_pipeline("export")(list(LABELS))) == EXPECTED


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_predictions_read_back_as_labels(cli, result, write, name):
    assert cli("predict", result.output_dir, write("\n".join(LABELS)), "--output_file", name).status == 0
    assert [set(example.labels) for example in read_examples(name, multi_label=True)] == EXPECTED
    scores = json.loads(cli("evaluate", result.output_dir, name, "--json", "--report=report.html").out)
    assert (scores["rows"], scores["micro_f1"]) == (3, 1)
    assert Path("report.html").is_file()


def test_extract_gives_one_relation_per_label(result):
    document = {"text": "The fire was caused by fuel.", "entities": [{"start": 4, "end": 8}, {"start": 23, "end": 27}]}
    relations = Extractor(str(result.output_dir))(document)
    assert {item["label"] for item in relations if item["head"]["text"] == "fire"} == {"cause", "source"}


def test_continued_model_stays_multi_label(run_training, result):
    rows = [{"text": FIRE, "label": "cause|new"}]
    config = run_training(model_name_or_path=result.output_dir, train_file=rows).model.config
    assert config.is_multi_label
    assert config.labels[-1] == "new"


@pytest.mark.parametrize("cell", ["a; b", "a|b", '["a", "b"]', "['a', 'b']", ["a", "b"]])
def test_list_forms_give_the_same_labels(cell):
    assert read_examples([{"text": FIRE, "label": cell}], multi_label=True)[0].labels == ("a", "b")


def test_class_label_list_gives_names_and_document_relations():
    features = Features({"text": Value("string"), "labels": List(ClassLabel(names=["a", "b", "c"]))})
    [document] = read_documents(Dataset.from_dict({"text": [FIRE], "labels": [[0, 2]]}, features))
    assert [relation.label for relation in document.relations] == ["a", "c"]


def test_rows_of_both_orders_merge_into_one_set():
    swapped = "The <e2>fire</e2> was caused by <e1>fuel</e1>."
    rows = [(FIRE, "Other"), (FIRE, "A(e1,e2)"), (swapped, "B(e1,e2)")]
    examples = read_examples([{"text": text, "label": label} for text, label in rows])
    assert [row.labels for row in merge_label_sets(examples, "Other", True)] == [("A(e1,e2)", "B(e2,e1)")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_file": TEST_ROWS[:2]}, "has 2 labels.*--problem_type"),
        ({"train_file": TEST_ROWS[1:]}, "has no label"),
        ({"problem_type": MULTI_LABEL, "loss": "ranking"}, "one label per pair"),
        (
            {"problem_type": MULTI_LABEL, "train_file": [{"text": FIRE, "label": name} for name in ("a", "b", "a, b")]},
            "semicolons",
        ),
    ],
)
def test_mismatched_labels_and_options_are_refused(run_training, options, message):
    with pytest.raises(InputError, match=message):
        run_training(**options)


def test_loss_is_lowest_at_a_logit_above_the_log_odds_of_a_label(encoder):
    labels = ["no_relation", "part"]
    model = IndicatorBertForRelationClassification.from_encoder(
        encoder, labels, problem_type=MULTI_LABEL, parser=None, indicator="none"
    ).eval()
    inputs = model.featurize([FIRE, FIRE], model.load_tokenizer())

    def compute_loss(logit):
        with model.head.register_forward_hook(lambda module, args, output: torch.full_like(output, logit)):
            return model(**inputs, labels=torch.tensor([[1, 0], [0, 1]])).loss.item()

    assert min([0, 0.25, 0.5, 0.75, 1], key=compute_loss) == 0.5

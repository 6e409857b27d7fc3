import json
import subprocess
import sys
from pathlib import Path

import pytest
from datasets import ClassLabel, Dataset
from transformers import TrainerCallback

from indicator_bert import IndicatorBertForRelationClassification, load_pipeline
from indicator_bert.model.markup import write_markup
from indicator_bert.training.recipes import RECIPES
from support.accelerate_launch import launch_two_processes
from support.tiny_models import FIRE, SAMPLE, read_sample
from support.trainers import EXAMPLES, VALIDATION_EXAMPLES, assert_equal_weights, read_margins

SCRIPT = Path(__file__).parents[2] / "scripts/run_re.py"


@pytest.fixture
def options(encoder):
    return [f"--model_name_or_path={encoder}", "--bf16=false", "--use_cpu"]


def create_dataset(examples):
    columns = {"sentence": list(map(write_markup, examples)), "relation": [example.label for example in examples]}
    return Dataset.from_dict(columns).cast_column("relation", ClassLabel(names=sorted(set(columns["relation"]))))


def test_run_learns_and_writes_its_predictions_and_scores(trained):
    results = json.loads((trained / "test_results.json").read_text())
    predictions = [line.split("\t") for line in (trained / "test_predictions.txt").read_text().splitlines()]
    examples = read_sample("test")
    assert [row_id for row_id, _ in predictions] == [example.id for example in examples]
    correct_count = sum(label == example.label for (_, label), example in zip(predictions, examples, strict=True))
    assert results["test_accuracy"] == correct_count / len(examples)
    assert results["test_macro_f1"] > 0.3


def test_train_model_takes_rows_and_returns_the_scores_of_the_saved_model(run_training, output_directory, monkeypatch):
    splits = {"train_file": create_dataset(EXAMPLES), "validation_file": VALIDATION_EXAMPLES, "test_file": EXAMPLES}
    with monkeypatch.context() as patch:
        patch.setattr(IndicatorBertForRelationClassification, "from_pretrained", None)
        result = run_training(**splits, learning_rate=1e-2)
    assert result.output_dir == output_directory
    pipeline = load_pipeline(output_directory)
    for split_name, prefix, examples in (("validation", "eval", VALIDATION_EXAMPLES), ("test", "test", EXAMPLES)):
        expected_scores = [prediction.score for prediction in pipeline.predictor(examples)]
        scores = [prediction.score for prediction in result.results[split_name].predictions]
        assert scores == pytest.approx(expected_scores, abs=1e-5)
        saved_metrics = json.loads((output_directory / f"{prefix}_results.json").read_text())
        assert result.metrics[f"{prefix}_macro_f1"] == saved_metrics[f"{prefix}_macro_f1"]


@pytest.mark.parametrize("balance_classes", [False, True])
def test_two_processes_match_one_large_batch(cli, options, balance_classes):
    options += [f"--balance_classes={balance_classes}", "--num_train_epochs=2", f"--train_file={SAMPLE / 'train.tsv'}"]
    options += ["--optim=sgd", "--learning_rate=0.02", "--max_grad_norm=0", "--classifier_dropout=0"]
    options += [f"--test_file={SAMPLE / 'test.tsv'}", f"--validation_file={SAMPLE / 'test.tsv'}"]
    assert cli("train", *options, "--output_dir=one", "--per_device_train_batch_size=96").status == 0
    options += ["--output_dir=two", "--per_device_train_batch_size=24", "--gradient_accumulation_steps=2"]
    output = launch_two_processes(SCRIPT, *options)
    assert_equal_weights("one", "two", atol=1e-4)
    assert output.count("Test set") == 1
    assert read_margins("two") == pytest.approx(read_margins("one"), abs=2e-3)
    assert Path("two/test_predictions.txt").read_text() == Path("one/test_predictions.txt").read_text()


def test_summary_describes_the_data(cli, options, write):
    rows = [
        f"NA\t{FIRE}",
        f"cause\t{FIRE}",
        "Cause \t<e1>a</e2> b <e2>c</e1>",
        f"cause\t{'water ' * 200}{FIRE}",
        "cause\tno",
    ]
    test_file = write(f"cause\t{FIRE}\nnew\t<e1>a</e1> <e2>b</e2>", "test.txt")
    files = ["--train_file", write("\n".join(rows)), "--test_file", test_file, "--output-dir=out"]
    result = cli("train", *options, *files, "--max-steps=1", "--skip_invalid")
    assert result.out.startswith("Test set")
    for expected in (
        "Rows: 4 train, 2 test",
        "3  cause",
        "Negative label: NA",
        "the model reads: 1",
        "another label: 1 (ids 2)",
        "also in training: 1 (ids 1)",
        "never saw: new (1)",
        "closing tags exchanged: 1 (line 3)",
        "skipped rows: 1",
    ):
        assert expected in result.err
    assert json.loads(Path("out/train.invalid.jsonl").read_text())["place"] == "line 5"


def test_splits_of_a_data_set_train_validate_and_test(cli, options):
    Path("set").mkdir()
    for name, examples in (
        ("train", read_sample()),
        ("validation", VALIDATION_EXAMPLES),
        ("test", read_sample("test")),
    ):
        labels = ClassLabel(names=sorted({example.label for example in read_sample()}))
        rows = [{"sentence": write_markup(example), "relation": example.label} for example in examples]
        Dataset.from_list(rows).cast_column("relation", labels).to_parquet(f"set/{name}.parquet")
    result = cli("train", "--dataset_name=set", *options, "--output_dir=out", "--max_steps=1")
    assert "eval_macro_f1" in result.err
    assert json.loads(Path("out/config.json").read_text())["temperature"] != 1
    expected = json.loads(cli("evaluate", "out", "--dataset_name=set", "--json").out)
    assert json.loads(Path("out/test_results.json").read_text())["test_per_relation"] == expected["per_relation"]


def test_annotated_document_trains_a_model_that_requires_types(cli, options, write):
    spans = [(0, 4, "CAUSE"), (13, 17, "THING"), (27, 31, "THING")]
    entities = [
        {"id": index, "start_offset": start, "end_offset": end, "label": entity_type}
        for index, (start, end, entity_type) in enumerate(spans)
    ]
    document = {"text": "Rust ate the gate near the barn.", "entities": entities}
    train_file = write(json.dumps(document | {"relations": [{"from_id": 0, "to_id": 1, "type": "eats"}]}))
    assert cli("train", "--train_file", train_file, *options, "--output_dir=out").status == 0
    assert "It knows: CAUSE, THING" in cli("predict", "out", write(FIRE, "plain.txt")).err
    lines = cli("predict", "out", write(json.dumps(document | {"relations": []}), "new.jsonl")).out.splitlines()
    assert [json.loads(line)["tail"]["text"] for line in lines] == ["gate", "barn"]


RECIPE_CONFIGS = {
    "cnn-indicator": {"network": "cnn", "indicator": "only", "classifier_dropout": 0.5},
    "default": {"network": "transformer", "indicator": "paired", "head": "linear", "loss": "few-shot"},
    "indicator-only": {"indicator": "only", "head": "paper"},
    "large": {"indicator": "paired", "head": "linear"},
    "lstm-cnn": {"network": "lstm-cnn", "indicator": "paired"},
    "lstm-cnn-sentence": {"network": "lstm-cnn", "indicator": "none"},
    "lstm-sentence": {"network": "lstm", "indicator": "none"},
    "paper": {"indicator": "paired", "head": "paper", "loss": "ranking", "markers": ["e11", "e12", "e21", "e22"]},
    "r-bert": {"indicator": "none", "head": "projected", "loss": "cross-entropy", "markers": ["$", "$", "#", "#"]},
    "sentence-only": {"indicator": "none", "head": "paper"},
    "small": {"indicator": "paired", "head": "linear"},
    "student": {"indicator": "learned"},
    "student-base": {"indicator": "learned"},
    "t-bert": {"syntax_embedding": True, "loss": "cross-entropy"},
    "u-bert": {"syntax_embedding": False, "loss": "pairwise", "pool_cls": False, "classifier_dropout": 0.45},
    "ut-bert": {"syntax_embedding": True, "loss": "pairwise"},
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_recipe_trains_its_documented_model_and_lowers_the_loss(run_training, output_directory, recipe):
    class RecordEvaluationLoss(TrainerCallback):
        def on_evaluate(self, *args, metrics, **kwargs):
            losses.append(metrics["eval_loss"])

    losses = []
    # The paper's head has four layers, whose small initial weights attenuate the tiny encoder's gradients.
    learning_rate = 3e-2 if RECIPE_CONFIGS[recipe].get("head") == "paper" else 1e-2
    options = {"max_steps": 16, "learning_rate": learning_rate, "save_strategy": "no", "eval_on_start": True}
    options |= {
        "train_file": EXAMPLES[::-6],
        "validation_file": EXAMPLES[::-6],
        "eval_strategy": "steps",
        "eval_steps": 16,
    }
    run_training(recipe=recipe, parser="textblob", callbacks=[RecordEvaluationLoss()], **options)
    assert losses[-1] < 0.98 * losses[0]
    assert json.loads((output_directory / "config.json").read_text()).items() >= RECIPE_CONFIGS[recipe].items()


def test_two_languages_train_one_model_and_keep_translations_in_one_split(run_training, write):
    def write_rows(template, name):
        rows = (f"{index}\t{template.format(index)}\t{'ab'[index % 2]}" for index in range(20))
        return write("\n".join(["id\ttext\tlabel", *rows]), name)

    files = [write_rows(FIRE + " {}", "en.tsv"), write_rows("<e1>کتاب</e1> در <e2>کیف</e2> بود {}", "fa.tsv")]
    result = run_training(train_file=files, language="en,fa", validation_split=0.3)
    assert result.model.config.languages == ["en", "fa"]
    row_ids = [prediction.example.id for prediction in result.results["validation"].predictions]
    assert [row_ids.count(row_id) for row_id in row_ids] == [2] * 12


def test_table_script_continues_with_the_unfinished_runs(options, tmp_path):
    script = [sys.executable, SCRIPT.with_name("run_table.py"), *options, f"--train_file={SAMPLE / 'train.tsv'}"]
    script += [f"--test_file={SAMPLE / 'test.tsv'}", "--max_steps=15", "--recipes=cnn-indicator"]
    script += [f"--output_dir={tmp_path}", "--per_relation"]
    subprocess.check_output([*script, "--seeds=1"])
    modification_time = (tmp_path / "cnn-indicator-1/model.safetensors").stat().st_mtime_ns
    table = subprocess.check_output([*script, "--seeds", "1", "2"], text=True)
    assert (tmp_path / "cnn-indicator-1/model.safetensors").stat().st_mtime_ns == modification_time
    runs = [json.loads(path.read_text()) for path in tmp_path.glob("*/test_results.json")]
    first, second = (100 * run["test_macro_f1"] for run in runs)
    assert f"| 2 | {(first + second) / 2:.2f} ± {abs(first - second) / 2**0.5:.2f} |" in table
    first, second = (run["test_per_relation"]["Message-Topic"]["direction_errors"] for run in runs)
    row = next(line for line in table.splitlines() if "Message-Topic" in line)
    assert row.endswith(f"| {(first + second) / 2:.1f} ± {abs(first - second) / 2**0.5:.1f} |")
    refusal = subprocess.run([*script, "--max_steps=2"], capture_output=True, text=True)
    assert "has runs with the options" in refusal.stderr

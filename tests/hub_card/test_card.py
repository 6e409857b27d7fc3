import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from huggingface_hub import ModelCard
from indicator_bert.hub_card.card import ModelCardMetadata, write_card
from markdown_it import MarkdownIt
from markupsafe import Markup

from indicator_bert import RelationArguments, load_pipeline, read_examples
from indicator_bert.evaluation.results import Results
from indicator_bert.inference.loading import load_config
from support.tiny_models import FIRE, SAMPLE

MARKUP = "<script>x</script> | [a](b) *c* _d_ `e` ![f](g) {{ 7 }}"


@pytest.fixture
def create_card(trained, tmp_path):
    def create(temperature=1.0, overlap_count=None, **metadata):
        config = load_config(trained)
        config.temperature = temperature
        predictions = list(load_pipeline(trained).predictor(read_examples(str(SAMPLE / "test.tsv"))))
        results = {"validation": Results(predictions, config.negative_label, overlap_count=overlap_count)}
        write_card(tmp_path, config, RelationArguments(str(tmp_path)), ModelCardMetadata(results=results, **metadata))
        return ModelCard.load(tmp_path / "README.md")

    return create


def test_the_card_has_the_measured_scores_and_no_license(trained):
    card = ModelCard.load(trained / "README.md")
    results = json.loads((trained / "test_results.json").read_text())
    assert (card.data.pipeline_tag, card.data.language, card.data.license) == ("text-classification", "en", None)
    values = {(result.dataset_split, result.metric_name): result.metric_value for result in card.data.eval_results}
    assert values["test", "Macro-F1"] == round(results["test_macro_f1"], 4)
    lower, upper = results["test_macro_f1_interval"]
    assert f"| Macro-F1 | {100 * results['test_macro_f1']:.2f} | {100 * lower:.2f} to {100 * upper:.2f} |" in card.text
    assert f"| Cause-Effect | {100 * results['test_per_relation']['Cause-Effect']['precision']:.2f} |" in card.text
    texts = [node.text for node in ElementTree.parse(trained / "confusion_matrix.svg").iter() if node.text]
    assert sum(int(text) for text in texts if text.isdigit()) == results["test_rows"]


def test_the_card_claims_calibration_only_with_a_fitted_temperature(create_card):
    assert "The scores are not calibrated" in create_card().text
    assert "with a temperature of 1.7" in create_card(temperature=1.7).text


def test_the_card_states_the_overlap_and_a_small_sample(create_card):
    text = create_card(overlap_count=12).text
    assert "12 of 60 rows share their sentence with training" in text
    assert "too few rows (60)" in text


def test_the_card_carries_the_arguments_of_create_model_card(create_card):
    card = create_card(
        language=["en", "de"],
        license="mit",
        tags="chemistry",
        model_name="Reagents",
        finetuned_from="user/base",
        tasks="relation-classification",
        dataset=["Set one", "Set two"],
        dataset_tags="user/data",
        dataset_args="small",
    )
    assert (card.data.language, card.data.license, card.data.base_model) == (["en", "de"], "mit", "user/base")
    assert (card.data.model_name, card.data.datasets, card.data.tags[-1]) == ("Reagents", ["user/data"], "chemistry")
    result = card.data.eval_results[0]
    assert (result.task_type, result.dataset_config) == ("relation-classification", "small")
    assert "It was trained on Set one, Set two." in card.text


def test_the_widget_stores_the_models_predictions(trained):
    widget = ModelCard.load(trained / "README.md").data["widget"]
    assert len(widget) == 7
    pipeline = load_pipeline(trained)
    for entry in widget:
        assert entry["text"] in (SAMPLE / "test.tsv").read_text()
        assert entry["output"] == [
            {"label": output["label"], "score": pytest.approx(output["score"], abs=1e-4)}
            for output in pipeline(entry["text"], top_k=5)
        ]


def test_an_intermediate_checkpoint_has_a_card_and_a_handler(trained):
    [checkpoint] = trained.glob("checkpoint-*")
    assert "holds no evaluation" in (checkpoint / "README.md").read_text()
    assert (checkpoint / "handler.py").exists()


def test_the_card_escapes_names_and_omits_sentences(cli, encoder, write):
    rows = [
        {"text": FIRE.replace("fuel", "secrets"), "label": label, "head_type": 'A "b" <c>', "tail_type": "```"}
        for label in (MARKUP, "plain")
    ]
    data = write("\n".join(map(json.dumps, rows)))
    options = ["--model_name_or_path", encoder, "--output_dir=out", "--card_dataset", MARKUP, "--license=mit"]
    result = cli("train", "--train_file", data, "--test_file", data, "--max_steps=2", *options)
    assert "--widget_examples" in result.err
    card = ModelCard.load("out/README.md")
    assert card.data.license == "mit"
    assert "secrets" not in card.content
    page = MarkdownIt("commonmark").enable("table").render(card.text)
    assert not re.search("<(script|em|a) ?", page)
    assert page.count("<img") == 1
    # The data set, the list of labels, the majority baseline and the table of relations.
    assert Markup(page).striptags().count(MARKUP) == 4
    assert not [node for node in ElementTree.parse("out/confusion_matrix.svg").iter() if "script" in node.tag]
    [sentence] = re.findall(r"print\(classify\((.*)\)\)", card.text)
    assert load_pipeline("out")(json.loads(sentence))[0]["indicator"] == "was caused by"


def test_training_refuses_to_replace_an_unrelated_readme(cli, encoder, write):
    write("mine", "README.md")
    result = cli("train", f"--train_file={SAMPLE / 'train.tsv'}", "--model_name_or_path", encoder, "--output_dir=.")
    assert result.status == 1
    assert "README.md" in result.err
    assert Path("README.md").read_text() == "mine"

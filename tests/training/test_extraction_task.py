import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import TrainerCallback

from indicator_bert import (
    Document,
    IndicatorBertForRelationExtraction,
    InputError,
    Relation,
    RelationArguments,
    RelationTrainer,
    Span,
    load_pipeline,
    train_model,
)
from support.accelerate_launch import launch_two_processes
from support.tiny_models import create_documents

DOCUMENTS = create_documents(24)
FAST_OPTIONS = {"task": "extraction", "max_seq_length": 32, "per_device_train_batch_size": 4, "use_cpu": True}


def write_documents(write, documents, name="documents.jsonl"):
    return write("\n".join(json.dumps(document.to_dict()) for document in documents), name)


def assert_same_weights(first_directory, second_directory, atol=0.0):
    weights = [load_file(Path(directory, "model.safetensors")) for directory in (first_directory, second_directory)]
    torch.testing.assert_close(*weights, atol=atol, rtol=0)


def test_a_trained_model_finds_entities_and_relations_across_sentences(extraction_model):
    result = load_pipeline(extraction_model)("The fire caused the box. Then it fell into the old bottle.")
    assert [(item["head"]["text"], item["label"], item["tail"]["text"], item["tail"]["type"]) for item in result] == [
        ("fire", "damages", "box", "THING"),
        ("fire", "feeds", "old bottle", "THING"),
    ]
    assert result[0]["indicator"] == "caused"


def test_a_run_saves_its_scores_with_format_version_2(extraction_model):
    results = json.loads((extraction_model / "test_results.json").read_text())
    assert results["test_entity_f1"] > 0.95
    assert results["test_relation_f1"] > 0.8
    assert json.loads((extraction_model / "config.json").read_text())["format_version"] == 2


def test_the_summary_reports_relations_out_of_reach(cli, encoder, write):
    relations = [relation for document in DOCUMENTS for relation in document.relations]
    crossing_count = sum(document.text.count("Then it") for document in DOCUMENTS)
    options = ["--task=extraction", "--max_pair_distance=0", "--max_steps=1", "--output_dir=out"]
    result = cli("train", "--train_file", write_documents(write, DOCUMENTS), "--model_name_or_path", encoder, *options)
    assert f"Out of reach: {crossing_count} of {len(relations)} train relations" in result.err
    assert "Chosen for this data: --per_device_train_batch_size" in result.err


def test_a_classifier_on_documents_points_to_the_extraction_task(cli, encoder, write):
    options = ["--model_name_or_path", encoder, "--max_steps=1", "--output_dir=out"]
    assert "--task extraction" in cli("train", "--train_file", write_documents(write, DOCUMENTS), *options).err


def test_an_interrupted_run_resumes_to_the_same_weights(encoder, tmp_path):
    class Interrupt(TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            if state.global_step == 5:
                raise KeyboardInterrupt

    options = FAST_OPTIONS | {"model_name_or_path": encoder, "max_steps": 6, "save_strategy": "steps", "save_steps": 3}
    train_model(DOCUMENTS, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train_model(DOCUMENTS, tmp_path / "resumed", callbacks=[Interrupt()], **options)
    with pytest.raises(InputError, match="training rows changed"):
        train_model(DOCUMENTS[::-1], tmp_path / "resumed", resume=True, **options)
    train_model(DOCUMENTS, tmp_path / "resumed", resume=True, **options)
    assert_same_weights(tmp_path / "whole", tmp_path / "resumed")


def test_two_processes_match_one_large_batch(cli, encoder, write):
    path = write_documents(write, DOCUMENTS)
    options = ["train", "--task=extraction", f"--train_file={path}", f"--validation_file={path}", "--use_cpu"]
    options += [f"--model_name_or_path={encoder}", "--optim=sgd", "--max_grad_norm=0", "--classifier_dropout=0"]
    options += ["--token_mask_rate=0"]
    options += ["--num_train_epochs=1", "--bf16=false"]
    assert cli(*options, "--output_dir=one", "--per_device_train_batch_size=8").status == 0
    launch_two_processes("-m", "indicator_bert", *options, "--output_dir=two", "--per_device_train_batch_size=4")
    assert_same_weights("one", "two", atol=1e-5)


def test_the_trainer_scores_documents_and_counts_an_unknown_type_as_missed(extraction_model, tmp_path):
    model = IndicatorBertForRelationExtraction.from_pretrained(extraction_model)
    trainer = RelationTrainer(model, RelationArguments(str(tmp_path), use_cpu=True))
    fire, box = Span(4, 8, "CAUSE"), Span(20, 23, "THING")
    known = Document("1", "The fire caused the box.", [fire, box], [Relation(fire, box, "damages")])
    date = box._replace(type="DATE")
    unknown = replace(
        known,
        id="2",
        text="The rain caused the jar.",
        entities=[fire, date],
        relations=[Relation(fire, date, "damages")],
    )
    metrics = trainer.evaluate({"known": [known], "both": [known, unknown]})
    assert metrics["eval_known_relation_f1"] == 1
    assert metrics["eval_both_relation_recall_gold_entities"] == 0.5


def test_a_persian_model_needs_no_parser(encoder, tmp_path):
    book, bag = Span(0, 4), Span(8, 11)
    documents = [Document("1", "کتاب در کیف بود.", [book, bag], [Relation(book, bag, "در")])]
    train_model(documents, tmp_path, model_name_or_path=encoder, language="fa", max_steps=1, **FAST_OPTIONS)
    record = {"text": "كتاب در كيف بود.", "entities": [[0, 4], [8, 11]]}
    assert [item["indicator"] for item in load_pipeline(tmp_path)(record, min_score=0)] == ["در", "در"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "paper"}, "recipe='paper' is for classification"),
        ({"loss": "ranking"}, "loss='ranking' applies only"),
        ({"max_pair_distance": 99}, "from 0 to 15"),
        ({"task": "classification", "max_pair_distance": 5}, "only to --task extraction"),
    ],
)
def test_an_option_for_the_other_task_is_refused(encoder, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train_model(DOCUMENTS, tmp_path, model_name_or_path=encoder, **FAST_OPTIONS | options)

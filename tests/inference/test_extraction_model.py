"""An extraction model through loading, export and `evaluate`."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from indicator_bert import load_pipeline
from indicator_bert.cli import main
from indicator_bert.inference import onnx_export
from support.tiny_models import create_documents, create_extraction_model

DOCUMENTS = create_documents(8, seed=1)
TEXTS = [document.text for document in DOCUMENTS]


def save_checkpoint(model, directory):
    model.save_pretrained(directory)
    model.load_tokenizer().save_pretrained(directory)
    return directory


def write_documents(write, documents=DOCUMENTS):
    return write("\n".join(json.dumps(document.to_dict()) for document in documents), "documents.jsonl")


@pytest.fixture(scope="module")
def checkpoint(encoder, tmp_path_factory):
    return save_checkpoint(create_extraction_model(encoder), tmp_path_factory.mktemp("extraction"))


@pytest.fixture(scope="module")
def export(checkpoint, tmp_path_factory):
    directory = tmp_path_factory.mktemp("extraction_export")
    assert main(["export", str(checkpoint), str(directory)]) == 0
    return directory


def test_checkpoint_predicts_like_its_model_object(encoder, checkpoint):
    expected = load_pipeline(create_extraction_model(encoder))(TEXTS)
    assert any(expected)
    assert load_pipeline(checkpoint)(TEXTS) == expected


def test_export_keeps_the_scores_at_any_shape(checkpoint, export):
    documents = [*DOCUMENTS, {"text": "", "entities": []}, {**DOCUMENTS[0].to_dict(), "text": TEXTS[0] + " rain" * 300}]
    expected, actual = (
        [relation["score"] for relations in load_pipeline(path)(documents, min_score=0) for relation in relations]
        for path in (checkpoint, export)
    )
    assert actual == pytest.approx(expected, abs=0.05)


def test_export_results_do_not_depend_on_the_batch(export, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    pipeline = pickle.loads(pickle.dumps(load_pipeline(export)))
    expected = [pipeline(document) for document in DOCUMENTS]
    assert any(expected)
    assert pipeline(DOCUMENTS) == expected


@pytest.mark.parametrize("head_name", ["span_head", "head"])
def test_export_that_disagrees_in_either_pass_is_not_written(cli, write, encoder, export, monkeypatch, head_name):
    def copy_graphs(model, pad_token_id, directory, int8):
        for path in export.glob("*.onnx"):
            shutil.copy(path, directory)

    monkeypatch.setattr(onnx_export, "write_extraction_graphs", copy_graphs)
    model = create_extraction_model(encoder)
    getattr(model, head_name).classifier.weight.data.neg_()
    assert "disagrees" in cli("export", save_checkpoint(model, "model"), "out", "--check_file", write(TEXTS[0])).err
    assert not Path("out").exists()


def test_export_evaluates_without_torch(export, write):
    code = "import sys; from indicator_bert.cli import main;"
    code += "sys.exit(main() or {'torch', 'transformers'} & sys.modules.keys() or 0)"
    command = [sys.executable, "-c", code, "evaluate", export, write_documents(write), "--json", "--min_score=0"]
    results = json.loads(subprocess.check_output(command))
    assert {"entity_f1", "relation_f1"} <= results.keys()
    # At this threshold, every reachable pair has every label.
    assert results["relation_recall_gold_entities"] == pytest.approx(1 - results["unreachable_share"])
    assert results["gold_relations"] == sum(len(document.relations) for document in DOCUMENTS)


def test_evaluate_reports_missed_relations_as_text(cli, write, checkpoint):
    entities = [{"start": 0, "end": 4, "type": "SOURCE"}, {"start": 20, "end": 23, "type": "THING"}]
    record = {
        "text": "Rust ate <b>the</b> jar.",
        "entities": entities,
        "relations": [{"head": 0, "tail": 1, "label": "eats"}],
    }
    result = cli(
        "evaluate", checkpoint, write(json.dumps(record), "a.jsonl"), "--type_map=source=CAUSE", "--report=a.html"
    )
    assert "scored as misses: eats" in result.err
    assert "counted as missed: 0 " in result.out
    page = Path("a.html").read_text()
    assert '<span class="e1">Rust</span> ate &lt;b&gt;the&lt;/b&gt; <span class="e2">jar</span>.' in page
    assert "False relations, from raw text" in page


def test_evaluate_on_plain_text_names_extract(cli, write, checkpoint):
    result = cli("evaluate", checkpoint, write(TEXTS[0]))
    assert result.status == 1
    assert "indicator-bert extract" in result.err


def test_classifier_is_scored_on_documents_with_relations_across_sentences(cli, write, trained):
    path = write_documents(write)
    results = json.loads(cli("evaluate", trained, path, "--documents", "--json").out)
    assert "relation_f1" not in results
    assert results["unreachable_relations"] == sum(text.count("Then it") for text in TEXTS)
    assert json.loads(cli("evaluate", trained, path, "--parser=textblob", "--json").out)["entity_recall"] > 0.5
    assert "Add --documents" in cli("evaluate", trained, path, "--min_score=0").err

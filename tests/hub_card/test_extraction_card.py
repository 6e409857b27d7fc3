# ruff: noqa: F811
import re
import runpy

import pytest
from huggingface_hub import ModelCard
from indicator_bert.hub_card.card import ModelCardMetadata, write_card
from indicator_bert.hub_card.files import write_endpoint_files

from indicator_bert import RelationArguments, load_pipeline
from indicator_bert.evaluation.document_scorer import DocumentResults
from indicator_bert.model.extractions import Extraction
from support.loopback_hub import hub  # noqa: F401
from support.tiny_models import create_documents, create_extraction_model

DOCUMENTS = create_documents(3)


@pytest.fixture(scope="module")
def checkpoint(encoder, tmp_path_factory):
    directory, model = tmp_path_factory.mktemp("extraction_card"), create_extraction_model(encoder)
    model.save_pretrained(directory)
    model.load_tokenizer().save_pretrained(directory)
    extractions = [Extraction(document, document.entities, []) for document in DOCUMENTS]
    metadata = ModelCardMetadata(results={"test": DocumentResults(DOCUMENTS, extractions, extractions)})
    write_card(directory, model.config, RelationArguments(str(directory)), metadata)
    write_endpoint_files(directory, model.config)
    return directory


def test_card_has_the_document_scores(checkpoint):
    card = ModelCard.load(checkpoint / "README.md")
    values = {result.metric_name: result.metric_value for result in card.data.eval_results}
    assert (values["F1: Entities"], values["F1: Relations from raw text, strict"]) == (1, 0)
    assert "| CAUSE | 100.00 | 100.00 | 100.00 |" in card.text


def test_card_snippet_runs(checkpoint, monkeypatch, capsys):
    monkeypatch.chdir(checkpoint)
    exec(re.search(r"```python\n(.*?)```", (checkpoint / "README.md").read_text(), re.DOTALL)[1])
    assert capsys.readouterr().out.startswith("{'entities': [{")


def test_pushed_handler_extracts_and_validates_parameters(cli, hub, checkpoint, tmp_path):
    assert "applies only to a classifier" in cli("push", checkpoint, "tester/model", "--widget_examples=a.txt").err
    assert "widget" not in cli("push", checkpoint, "tester/model").err
    assert b"sentencex" in hub.files["requirements.txt"]
    directory, text = str(hub.download(tmp_path / "endpoint")), DOCUMENTS[0].text
    handler = runpy.run_path(f"{directory}/handler.py")["EndpointHandler"](directory)
    expected = load_pipeline(checkpoint)(text, min_score=0.3, return_entities=True)
    assert handler({"inputs": text, "parameters": {"min_score": 0.3, "return_entities": True}}) == [expected]
    with pytest.raises(ValueError, match="'top_k' is unknown"):
        handler({"inputs": text, "parameters": {"top_k": 3}})

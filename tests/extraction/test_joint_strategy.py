import pickle
from dataclasses import replace

import pytest
import spacy

from indicator_bert import Document, Extractor, InputError, Span, load_pipeline
from indicator_bert.data.reader import read_documents
from indicator_bert.model.extractions import merge_extractions
from support.extraction_helpers import get_pair_texts, parse_output
from support.tiny_models import FIRE, create_documents, create_extraction_model

TEXT = "The fire caused the old bottle. Then it fell into the jar."


@pytest.fixture(scope="module")
def model_directory(encoder, tmp_path_factory):
    directory, model = tmp_path_factory.mktemp("extraction"), create_extraction_model(encoder)
    model.config.nested_entities = True
    model.save_pretrained(directory)
    model.load_tokenizer().save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def pipeline(model_directory):
    return load_pipeline(model_directory)


@pytest.fixture(scope="module")
def expected(pipeline):
    [extraction] = merge_extractions(pipeline.predictor([Document("1", TEXT)]))
    assert extraction.relations
    return extraction


def create_ruler():
    nlp = spacy.blank("en")
    patterns = {"CAUSE": "fire", "THING": "bottle", "PLACE": "jar"}
    nlp.add_pipe("entity_ruler").add_patterns([{"label": label, "pattern": word} for label, word in patterns.items()])
    return nlp


def test_extractor_returns_the_results_of_the_model(pipeline, expected):
    extract = pickle.loads(pickle.dumps(Extractor(pipeline)))
    assert list(extract(TEXT)) == [relation.to_dict(expected.document) for relation in expected.relations]
    counts = f"entities: {len(expected.entities)}, relations: {len(expected.relations)}"
    assert str(extract.summary) == f"documents: 1, {counts}"


def test_each_document_gives_one_result_with_its_given_entities(pipeline):
    documents = create_documents(3)
    long_document = Document("long", " ".join([TEXT] * 40), [Span(4, 8, "CAUSE"), Span(27, 30, "PLACE")])
    documents = [Document("empty", "", []), long_document, *documents, documents[-1]]
    extractions = list(merge_extractions(Extractor(pipeline).extract_documents(documents)))
    assert [extraction.document for extraction in extractions] == documents
    assert [extraction.entities for extraction in extractions] == [document.entities for document in documents]


def test_min_score_replaces_the_threshold(pipeline):
    document = replace(create_documents(1)[0], relations=[])
    scores = sorted(relation["score"] for relation in Extractor(pipeline, min_score=0)(document))
    threshold = (scores[0] + scores[1]) / 2
    assert sorted(relation["score"] for relation in Extractor(pipeline, min_score=threshold)(document)) == scores[1:]


def test_spacy_pipeline_supplies_the_entities(pipeline, tmp_path):
    create_ruler().to_disk(tmp_path)
    extract = Extractor(pipeline, spacy_model=str(tmp_path), min_score=0)
    assert {frozenset(pair.split()) for pair in get_pair_texts(extract(TEXT))} == {frozenset(["fire", "bottle"])}
    assert extract.summary.unknown_types == {"PLACE": 1}


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_distance", 5), ("max_path", 1), ("min_far_score", 0), ("parser", "textblob"), ("all_pairs", True)],
)
def test_classifier_options_are_refused(pipeline, name, value):
    with pytest.raises(InputError, match=f"{name} applies only to a classifier"):
        Extractor(pipeline, **{name: value})


def test_extract_command_writes_relations_and_brat_files(cli, model_directory, expected, write):
    path = write(TEXT, "report.txt")
    assert len(parse_output(cli("extract", model_directory, path))) == len(expected.relations)
    assert cli("extract", model_directory, path, "--output_format=brat", "--output_dir=out").status == 0
    [document] = read_documents("out")
    assert set(document.entities) == set(expected.entities)
    assert set(document.relations) == {(item.head, item.tail, item.label) for item in expected.relations}


def test_extract_command_finds_the_entities_of_a_new_brat_document(cli, model_directory, expected, write):
    write(TEXT, "new.txt")
    result = cli("extract", model_directory, write("", "new.ann"))
    assert len(result.out.splitlines()) == len(expected.relations)


def test_predict_command_points_to_extract(cli, model_directory, write):
    result = cli("predict", model_directory, write(FIRE))
    assert result.status == 1
    assert "indicator-bert extract" in result.err


@pytest.mark.parametrize("overwrite_ents", [False, True])
def test_component_sets_entities(model_directory, expected, overwrite_ents):
    nlp = create_ruler() if overwrite_ents else spacy.blank("en")
    nlp.add_pipe("indicator_bert", config={"model": str(model_directory), "overwrite_ents": overwrite_ents})
    doc = nlp(TEXT)
    spans = [(span.start_char, span.end_char, span.label_) for span in doc.spans["indicator_bert"]]
    assert spans == expected.entities
    assert 0 < len(doc.ents) < len(spans)
    assert {(span.start_char, span.end_char, span.label_) for span in doc.ents} <= set(spans)
    assert len(doc._.relations) == len(expected.relations)


def test_component_keeps_the_entities_of_an_earlier_component(model_directory):
    nlp = create_ruler()
    nlp.add_pipe("indicator_bert", config={"model": str(model_directory), "limits": {"min_score": 0}})
    doc = nlp(TEXT)
    assert [entity.text for entity in doc.ents] == ["fire", "bottle", "jar"]
    assert "fire bottle" in get_pair_texts(doc._.relations)

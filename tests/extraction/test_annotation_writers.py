import json
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indicator_bert import Document, Span
from indicator_bert.data.reader import DocumentReader, read_documents
from indicator_bert.data.source import ReadOptions
from indicator_bert.extraction.annotation_writers import write_brat, write_label_studio
from indicator_bert.model.documents import Relation
from indicator_bert.model.extractions import ExtractedRelation, Extraction


@st.composite
def annotated_documents(draw):
    text, words = draw(st.sampled_from(["", "😀 ", "\r\n"])), []
    for word in draw(st.lists(st.sampled_from(["gate", "me\u0302le\u0301e", "کیف", "H2O"]), min_size=2, max_size=6)):
        words.append(Span(len(text), len(text) + len(word)))
        text += word + draw(st.sampled_from([" ", "\n", "\r\n", "\t", " 😀 "]))
    word_ranges = st.lists(st.sampled_from(words), min_size=2, max_size=2).map(sorted)
    spans = word_ranges.map(lambda ends: Span(ends[0].start, ends[1].end))
    entities = [
        span._replace(type=draw(st.sampled_from(["THING", "شیء"])))
        for span in sorted(draw(st.sets(spans, min_size=2, max_size=4)))
    ]
    pairs = st.permutations(entities).map(lambda order: tuple(order[:2]))
    links = draw(st.sets(st.tuples(pairs, st.sampled_from(["feeds", "part-of"])), min_size=1, max_size=3))
    return Document("report", text, entities, [Relation(*pair, label) for pair, label in sorted(links)])


def to_parts(document):
    relations = [ExtractedRelation(*relation, 0.9, [], Span(0, 0)) for relation in document.relations]
    return [Extraction(document, document.entities[:1], []), Extraction(document, document.entities[1:], relations)]


def get_content(document):
    return document.id, document.text, sorted(document.entities), sorted(document.relations)


@settings(max_examples=50)
@given(annotated_documents())
def test_brat_output_reads_back_as_the_same_document(document):
    with TemporaryDirectory() as directory:
        write_brat(to_parts(document), Path(directory, "brat"))
        assert list(map(get_content, read_documents(Path(directory, "brat")))) == [get_content(document)]


@settings(max_examples=50)
@given(annotated_documents())
def test_accepted_label_studio_predictions_read_back_as_the_same_document(document):
    with TemporaryDirectory() as directory:
        path = Path(directory, "tasks.json")
        write_label_studio(to_parts(document), path)
        [task] = json.loads(path.read_bytes())
        # Label Studio numbers the task, and copies the accepted prediction to an annotation.
        path.write_text(json.dumps([{"id": 7, "data": task["data"], "annotations": task["predictions"]}]))
        assert list(map(get_content, read_documents(path))) == [get_content(document)]


def create_parts(label, document_id="1"):
    entities = [Span(0, 4), Span(10, 14)]
    return to_parts(Document(document_id, "fire from fuel", entities, [Relation(*entities, label)]))


def test_label_direction_becomes_the_direction_of_the_arrow(tmp_path):
    write_brat(create_parts("leads to(e2,e1)"), tmp_path / "brat")
    expected = "T1\tEntity 0 4\tfire\nT2\tEntity 10 14\tfuel\nR1\tleads_to Arg1:T2 Arg2:T1\n"
    assert (tmp_path / "brat" / "1.ann").read_text() == expected


def test_brat_configuration_declares_symmetric_labels(tmp_path):
    write_brat(create_parts("near"), tmp_path, ["near"])
    reader = DocumentReader(tmp_path, ReadOptions())
    list(reader)
    assert list(reader.symmetric_labels) == ["near"]


def test_labeling_interface_escapes_the_labels(tmp_path):
    interface = ElementTree.fromstring(write_label_studio(create_parts('<"a">'), tmp_path / "tasks.json"))
    assert [element.get("value") for element in interface.iter("Relation")] == ['<"a">']


def test_brat_file_names_are_safe_and_unique(tmp_path):
    document_ids = ["../../up", "/etc/a b.txt", "Same", "same", "same~2", "..", "NUL", "ی" * 300]
    write_brat([part for name in document_ids for part in create_parts("near", name)], tmp_path / "brat")
    names = {path.stem for path in tmp_path.rglob("*.ann") if path.parent == tmp_path / "brat"}
    assert names == {"up", "etc_a_b", "Same", "same~2", "same_2", "document", "document_NUL", "ی" * 75}


def test_interrupted_brat_output_leaves_nothing(tmp_path):
    def generate_parts():
        yield from create_parts("near") + create_parts("near", "2")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_brat(generate_parts(), tmp_path / "brat")
    assert list(tmp_path.iterdir()) == []

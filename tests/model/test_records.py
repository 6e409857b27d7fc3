"""Python objects as examples and documents, and label names."""

import datasets
import pandas as pd
import pytest
import torch
from transformers.pipelines.pt_utils import KeyDataset

from indicator_bert import Document, InputError, Span
from indicator_bert.model.documents import Relation, as_documents
from indicator_bert.model.labels import LabelNormalizer, find_negative_label
from indicator_bert.model.records import as_examples
from support.annotations import FIRE, get_mentions

TEXT = "Rust ate the gate."


class MapDataset(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return {"text": FIRE, "label": torch.tensor(index)}


class StreamDataset(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter([FIRE, FIRE])


@pytest.mark.parametrize(
    "rows", [MapDataset(), StreamDataset(), KeyDataset(datasets.Dataset.from_dict({"phrase": [FIRE] * 2}), "phrase")]
)
def test_torch_datasets_are_accepted(rows):
    assert list(map(get_mentions, as_examples(rows))) == [("fire", "fuel")] * 2


def test_exclusive_ends_in_tacred_records_are_detected():
    row = {"token": ["Hail", "dented", "roofs"], "subj_start": 0, "subj_end": 1, "obj_start": 2, "obj_end": 3}
    assert list(map(get_mentions, as_examples([row]))) == [("Hail", "roofs")]


@pytest.mark.parametrize("inputs", [TEXT, [TEXT], {"text": TEXT}, Document("1", TEXT), pd.DataFrame({"text": [TEXT]})])
def test_one_or_many_plain_inputs_become_documents(inputs):
    assert list(as_documents(inputs)) == [Document("1", TEXT, None)]


@pytest.mark.parametrize(
    "convert", [dict, lambda row: pd.DataFrame([row]), lambda row: datasets.Dataset.from_list([row])]
)
def test_relations_refer_to_entities_by_index(convert):
    entities = [{"start": 0, "end": 5, "type": "A"}, {"start": 13, "end": 17, "type": "B"}]
    record = {"id": 7, "text": TEXT, "entities": entities, "relations": [{"head": 1, "tail": 0, "label": "feeds"}]}
    spans = [Span(0, 4, "A"), Span(13, 17, "B")]
    assert list(as_documents(convert(record))) == [Document("7", TEXT, spans, [Relation(spans[1], spans[0], "feeds")])]


@pytest.mark.parametrize("index", [-1, 2, "0"])
def test_an_invalid_entity_index_is_refused(index):
    record = {"text": TEXT, "entities": [(0, 4), (13, 17)], "relations": [{"head": 0, "tail": index, "label": "a"}]}
    with pytest.raises(InputError, match="Document 1: The relation"):
        list(as_documents(record))


@pytest.mark.parametrize(
    ("first", "variant"),
    [
        ("créé", "cre\u0301e\u0301"),
        ("Other", "other\u200b"),
        ("Part-Of", "Part\u2011Of"),
        ("Part-Of", "part_of"),
        ("یک", "يك"),
    ],
)
def test_spelling_variants_are_one_label(first, variant):
    assert LabelNormalizer([first])(variant) == first


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["blocks", "false"], "false"),
        (["blocks", "negative"], "negative"),
        (["blocks", "O"], "O"),
        (["DDI-effect", "DDI-false"], "DDI-false"),
        (["0", "1"], "0"),
        (["0", "1", "2"], None),
        (["negative", "no_relation"], "no_relation"),
    ],
)
def test_the_negative_label_is_recognized(labels, expected):
    assert find_negative_label(labels) == expected


def test_a_misspelt_negative_label_is_refused():
    with pytest.raises(InputError, match="'Othre' is not among the labels"):
        find_negative_label(["blocks", "Other"], "Othre")

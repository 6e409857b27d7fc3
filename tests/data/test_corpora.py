"""Real files, each against a count that is made without the readers."""

import json
import re
from collections import Counter

import pytest

from indicator_bert.data.reader import ExampleReader
from indicator_bert.data.source import ReadOptions
from support.annotations import get_mentions


def read_corpus(path, **options):
    reader = ExampleReader(path, ReadOptions(**options))
    return list(reader), reader.report


@pytest.mark.parametrize(
    ("name", "label_pattern"),
    [
        ("semeval/TRAIN_FILE.TXT", r'(?m)^\d+\t".*\n(.*)'),
        ("semeval/TEST_FILE_FULL.TXT", r'(?m)^\d+\t".*\n(.*)'),
        ("semeval/TEST_FILE.txt", r'(?m)^\d+\t"()'),
        ("perlex/train.txt", r'(?m)^\d+\t".*\n(.*)'),
        ("perlex/test.txt", r'(?m)^\d+\t".*\n(.*)'),
        ("formats/perlex.csv", r',"?(Other|[A-Z]\w+-\w+\(e.,e.\))"?,'),
        ("formats/chemprot/train.txt", r'"label": "(.*?)"'),
        ("formats/chemprot/dev.txt", r'"label": "(.*?)"'),
        ("formats/chemprot/test.txt", r'"label": "(.*?)"'),
        ("formats/opennre.txt", r'"relation": "(.*?)"'),
        ("formats/tacred-layout.json", r'"relation": "(.*?)"'),
        ("formats/doccano.jsonl", r'"type": "(.*?)"'),
    ],
)
def test_every_row_is_read_with_its_label(corpora, name, label_pattern):
    expected = re.findall(label_pattern, (corpora / name).read_text("utf-8"))
    assert [example.label or "" for example in read_corpus(corpora / name)[0]] == expected != []


@pytest.mark.parametrize(
    ("split", "rows", "crossed", "repeated"), [("train", 8000, 1362, 222), ("test", 2717, 436, 64)]
)
def test_perlex_is_repaired_and_whole(corpora, split, rows, crossed, repeated):
    examples, report = read_corpus(corpora / f"perlex/{split}.txt")
    assert len(examples) == rows
    assert not any(re.search("</?e[12]>", example.text) for example in examples)
    assert report.counts == {"repaired, crossed tags": crossed, "repaired, entity tagged more than once": repeated}


def test_fewrel_mentions_are_the_named_entities(corpora):
    path = corpora / "formats/fewrel.json"
    expected = [
        (row["h"][0], row["t"][0], label) for label, rows in json.loads(path.read_text()).items() for row in rows
    ]
    actual = [(*get_mentions(example), example.label) for example in read_corpus(path)[0]]
    # The names are lower-cased, and not split into tokens.
    assert ["".join("|".join(row).lower().split()) for row in actual] == [
        "".join("|".join(row).lower().split()) for row in expected
    ]


def test_deepke_is_read_except_for_its_one_wrong_offset(corpora):
    path = corpora / "formats/deepke.csv"
    examples, report = read_corpus(path, skip_invalid=True)
    rows = [line.rsplit(",", 5) for line in path.read_text("utf-8").splitlines()[1:]]
    assert [row.location for row in report.invalid] == ["line 10"]
    assert [(*get_mentions(example), example.label) for example in examples] == [
        (row[2], row[4], row[1]) for row in rows[:8] + rows[9:]
    ]


def test_label_studio_is_read_except_for_its_one_blank_entity(corpora):
    path = corpora / "formats/label-studio.json"
    examples, report = read_corpus(path, skip_invalid=True)
    results = [result for task in json.loads(path.read_text())[:-1] for result in task["annotations"][0]["result"]]
    annotated = Counter(label for result in results if result["type"] == "relation" for label in result["labels"])
    assert [row.location for row in report.invalid] == ["item 30"]
    assert Counter(example.label for example in examples) - annotated == Counter(
        no_relation=len(examples) - annotated.total()
    )


def test_prodigy_gives_every_distinct_relation(corpora):
    path = corpora / "formats/prodigy.jsonl"
    annotated = {
        (number, link["head_span"]["start"], link["child_span"]["start"], link["label"])
        for number, line in enumerate(path.read_text().splitlines())
        for link in json.loads(line)["relations"]
    }
    labels = Counter(example.label for example in read_corpus(path)[0] if example.label != "No-rel")
    assert labels == Counter(label for *_, label in annotated if label != "No-rel")


def test_every_brat_relation_is_an_example_or_reported(corpora):
    directory = corpora / "formats/brat"
    annotated = 0
    for file in directory.glob("*.ann"):
        links = {tuple(line.split()) for line in file.read_text("utf-8").splitlines() if line[0] in "RE"}
        annotated += len({link[1:] for link in links if link[0][0] == "R"})
        annotated += sum(len(set(link[2:])) for link in links if link[0][0] == "E")
    examples, report = read_corpus(directory)
    assert sum(example.label != "no_relation" for example in examples) + report.counts.total() == annotated


@pytest.mark.parametrize(("split", "relation_count"), [("train", 1283), ("dev", 343), ("test", 422)])
def test_conll04_gives_every_relation(corpora, split, relation_count):
    path = corpora / f"conll04/{split}.json"
    expected = [
        (*(" ".join(row["tokens"][entity["start"] : entity["end"]]) for entity in pair), relation["type"])
        for row in json.loads(path.read_text())
        for relation in row["relations"]
        for pair in [(row["entities"][relation["head"]], row["entities"][relation["tail"]])]
    ]
    examples = [example for example in read_corpus(path)[0] if example.label != "no_relation"]
    assert len(expected) == relation_count
    assert [(*get_mentions(example), example.label) for example in examples] == [
        tuple(part.replace("-LRB-", "(").replace("-RRB-", ")") for part in triple) for triple in expected
    ]


@pytest.mark.parametrize("domain", ["music", "politics"])
@pytest.mark.parametrize("split", ["train", "dev", "test"])
def test_crossre_gives_every_distinct_relation_between_two_mentions(corpora, domain, split):
    path = corpora / f"crossre/{domain}-{split}.json"
    expected = [
        (" ".join(row["sentence"][span[0] : span[1] + 1]), " ".join(row["sentence"][span[2] : span[3] + 1]), span[4])
        for row in map(json.loads, path.read_text().splitlines())
        for span in dict.fromkeys(tuple(relation[:5]) for relation in row["relations"])
        if span[:2] != span[2:4]
    ]
    examples = [example for example in read_corpus(path)[0] if example.label != "no_relation"]
    assert [(*get_mentions(example), example.label) for example in examples] == expected

import re
import subprocess
import sys
from collections import Counter

import pytest

from indicator_bert import InputError, read_examples
from indicator_bert.model.indicators import find_indicator
from indicator_bert.model.parsers import PARSERS, load_parser
from indicator_bert.model.records import as_examples
from indicator_bert.model.syntax import Word


def find_indicators(source):
    examples = read_examples(source)
    parses = load_parser("textblob", "en")([example.text for example in examples])
    return {
        example.id: [example.text[word.start : word.end].lower() for word in find_indicator(example, words)]
        for example, words in zip(examples, parses, strict=True)
    }


@pytest.mark.parametrize(
    ("tagged", "expected"),
    [
        ("<e1>shock</e1> and anger caused by the surprise <e2>attack</e2>", "caused by"),
        ("The <e1>seeds</e1> are carefully stored in a small, dry paper <e2>bag</e2>.", "are stored in"),
        ("The <e1>baker</e1> cut the bread with a <e2>knife</e2>.", "with"),
        ("The <e2>baker</e2> cut the bread with a <e1>knife</e1>.", "with"),
        ("The <e1>key</e1> was in the driver's <e2>pocket</e2>.", "was in"),
        ("The <e1>smoke</e1> causes a <e2>cough</e2>.", "causes"),
        ("The <e1>oak</e1> <e2>table</e2>", ""),
    ],
)
def test_the_rules_keep_the_words_that_link_the_entities(tagged, expected):
    assert find_indicators([tagged])["1"] == expected.split()


def test_indicators_agree_with_those_of_the_papers_authors(corpora):
    actual = find_indicators(corpora / "semeval/TEST_FILE_FULL.TXT")
    shared_count = total_count = 0
    for line in (corpora / "reference-indicators/test.tsv").read_text().splitlines():
        id_, sequence = line.split("\t")
        expected = sequence.split("#", 1)[1].rsplit("$", 1)[0].split()
        shared_count += (Counter(expected) & Counter(actual[id_])).total()
        total_count += len(expected) + len(actual[id_])
    print(f"word F1: {200 * shared_count / total_count:.2f}")  # noqa: T201
    assert 2 * shared_count / total_count >= 0.90


def test_the_tagger_loads_without_nltk_and_leaves_textblob_importable():
    code = """
import sys
from indicator_bert.model.parsers import load_parser
print(load_parser("textblob", "en")(["the fire"])[0][1].pos, "nltk" in sys.modules)
import textblob
print(textblob.TextBlob("fire").upper(), textblob.en.parser.find_tags(["fire"])[0][1])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["NOUN", "False", "FIRE", "NN"]


def test_a_missing_tagger_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "textblob.en", None)
    with pytest.raises(InputError, match="pip install textblob"):
        PARSERS["textblob"].load("en", None)


def parse_tree(tagged, tree):
    """`tree` has POS/head/relation for each word, with heads counted from 1."""
    [example] = as_examples([tagged])
    rows = zip(re.finditer(r"\S+", example.text), (node.split("/") for node in tree.split()), strict=True)
    return example, [Word(*word.span(), pos, int(head) - 1, relation) for word, (pos, head, relation) in rows]


@pytest.mark.parametrize(
    ("tagged", "tree", "between", "with_path"),
    [
        (
            "<e1>آب</e1> را در <e2>کوزه</e2> ریخت",
            "NOUN/5/obj ADP/1/case ADP/4/case NOUN/5/obl VERB/0/root",
            "را در",
            "را در ریخت",
        ),
        (
            "<e1>کارخانه</e1> <e2>کفش</e2> ارزان تولید می‌کند",
            "NOUN/5/nsubj NOUN/5/obj ADJ/2/amod NOUN/5/compound VERB/0/root",
            "",
            "تولید می‌کند",
        ),
        ("<e1>در</e1> <e2>خانه</e2> شکست", "NOUN/3/nsubj NOUN/1/nmod VERB/0/root", "", ""),
        ("<e1>آب</e1> <e2>کوزه</e2> ریخت", "NOUN/0/root NOUN/3/obl VERB/2/dep", "", ""),
    ],
)
def test_the_dependency_path_reaches_a_verb_that_comes_last(tagged, tree, between, with_path):
    example, words = parse_tree(tagged, tree)
    for use_path, expected in ((False, between), (True, with_path)):
        assert (
            " ".join(example.text[word.start : word.end] for word in find_indicator(example, words, use_path))
            == expected
        )

"""stanza and hazm themselves, with small models. `make test-hazm` has a Python 3.12 environment for hazm's cases."""

import json
import shutil

import pytest
from transformers import pipeline

from indicator_bert import InputError, load_pipeline
from indicator_bert.model.parsers import load_parser
from support import treebank_models
from support.tiny_models import SAMPLE

TAGGED = "<e1>کتاب</e1>ش در <e2>کیف</e2> بود."


@pytest.fixture(scope="module")
def blocks(corpora):
    return treebank_models.read_blocks(corpora / "treebanks/fa_perdt-ud-dev.conllu")


@pytest.fixture(scope="module", params=["stanza", "hazm"])
def parser(request, blocks, tmp_path_factory):
    pytest.importorskip(request.param)
    directory = tmp_path_factory.mktemp("parser")
    if request.param == "hazm":
        return "hazm", str(treebank_models.train_hazm(blocks[:400], directory, epochs=2))
    return "stanza", str(treebank_models.train_stanza(blocks[:600], directory, steps=150))


def parse_texts(parser, *texts):
    return load_parser(parser[0], "fa", parser[1])(texts)


def test_words_are_tagged_and_attached_much_as_in_the_treebank(parser, blocks):
    tags = heads = total = 0
    for block in blocks[:60]:
        text, gold = treebank_models.get_text(block), treebank_models.get_word_rows(block)
        [words] = parse_texts(parser, text)
        if [text[word.start : word.end] for word in words] == [row[1] for row in gold]:
            total += len(gold)
            tags += sum(word.pos == row[3] for word, row in zip(words, gold, strict=True))
            heads += sum(word.head == int(row[6]) - 1 for word, row in zip(words, gold, strict=True))
    assert total > 300 and tags / total > 0.6 and heads / total > 0.4


def test_the_words_cover_the_text_as_typed(parser):
    texts = ["  او   کتاب‌هایش را\u00a0خواند.\n\nما  رفتیم ۱۲.۵ 😀 <b>", "\u200f", "کتابم\tکو؟\r\n"]
    for text, words in zip(texts, parse_texts(parser, *texts), strict=True):
        assert "".join(
            "".join(text[start:end] for start, end in dict.fromkeys(w[:2] for w in words)).split()
        ) == "".join(text.replace("\u200f", "").split())
        assert all(-1 <= word.head < len(words) for word in words)


def test_arabic_letters_and_direction_marks_change_no_tag(parser):
    clean, typed = "علی کتاب را در کیف گذاشت.", "\u200fعلي كتاب را در\u200e كي\u200fف گذاشت."
    expected, words = parse_texts(parser, clean, typed)
    assert [word[2:] for word in words] == [word[2:] for word in expected]
    assert "كي\u200fف" in [typed[word.start : word.end] for word in words]


def test_a_ut_bert_checkpoint_predicts_through_the_pipeline(parser, cli, encoder):
    options = ["--recipe=ut-bert", "--language=fa", f"--parser={parser[0]}", f"--parser_model={parser[1]}"]
    result = cli(
        "train",
        *options,
        f"--train_file={SAMPLE / 'persian.tsv'}",
        f"--model_name_or_path={encoder}",
        "--output_dir=out",
    )
    assert result.status == 0, result.err
    classify = pipeline("text-classification", model="out", trust_remote_code=True)
    [prediction] = classify(TAGGED)
    assert prediction == pytest.approx(load_pipeline("out")(TAGGED)[0])
    assert classify(TAGGED.replace("ک", "ك").replace("ی", "ي")) == [prediction]
    batch = classify.model.featurize([TAGGED], classify.tokenizer)
    [words] = parse_texts(parser, "کتابش در کیف بود.")
    config = classify.model.config
    assert {config.pos_tags[index - 1] for index in batch["pos_ids"][0] if index} == {word.pos for word in words}
    assert batch["dependency_ids"].max() > 0


def test_a_moved_parser_is_reported_and_can_be_given(parser, cli, encoder, tmp_path, write):
    directory = shutil.copytree(parser[1], tmp_path / "first")
    options = [
        "--language=fa",
        f"--parser={parser[0]}",
        f"--parser_model={directory}",
        "--max_steps=1",
        "--output_dir=out",
    ]
    assert (
        cli("train", *options, f"--train_file={SAMPLE / 'persian.tsv'}", f"--model_name_or_path={encoder}").status == 0
    )
    before = load_pipeline("out")(TAGGED)
    assert load_pipeline("out").predictor.config.dependency_path
    directory.rename(tmp_path / "second")
    load_parser.cache_clear()
    assert "--parser_model" in cli("predict", "out", write(TAGGED)).err
    assert json.loads(cli("predict", "out", write(TAGGED), "--parser_model=second").out)["score"] == before[0]["score"]


def test_a_directory_without_a_model_is_refused(parser, tmp_path):
    with pytest.raises(InputError, match=r"resources\.json|pos_tagger\.model"):
        load_parser(parser[0], "fa", str(tmp_path))

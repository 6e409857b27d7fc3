import json
import sys

import pytest

from indicator_bert import InputError
from indicator_bert.model.parsers import load_parser
from support import treebank_models
from support.tiny_models import FIRE, SAMPLE


@pytest.fixture(scope="module")
def english(corpora, tmp_path_factory):
    blocks = treebank_models.read_blocks(corpora / "treebanks/en_ewt-ud-dev.conllu")
    return str(treebank_models.train_spacy(blocks[:300], tmp_path_factory.mktemp("spacy"), "en", epochs=3))


def test_white_space_is_no_word_and_heads_skip_it(english):
    text = "  They  sent \n the letter."
    [words] = load_parser("spacy", "en", english)([text])
    assert [text[word.start : word.end] for word in words] == ["They", "sent", "the", "letter", "."]
    assert words[2][2:] == ("DET", 3, "det")


def test_a_model_trains_and_predicts_with_it(english, cli, encoder, write):
    options = [
        "--parser=spacy",
        f"--parser_model={english}",
        "--dependency_path",
        "--syntax_embedding",
        "--max_steps=1",
    ]
    files = [f"--train_file={SAMPLE / 'test.tsv'}", f"--model_name_or_path={encoder}", "--output_dir=out"]
    assert cli("train", *options, *files).status == 0
    assert "by" in json.loads(cli("predict", "out", write(FIRE)).out)["indicator"].split()


def test_a_missing_model_gives_the_command_that_gets_it():
    with pytest.raises(InputError, match="python -m spacy download de_core_news_sm"):
        load_parser("spacy", "de")


@pytest.mark.parametrize("name", ["spacy", "stanza"])
def test_a_missing_library_gives_the_command_that_gets_it(name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(InputError, match=f"pip install {name}"):
        load_parser(name, "it")


@pytest.mark.skipif(sys.version_info < (3, 14), reason="hazm has a build for this Python")
def test_hazm_names_the_pythons_that_it_runs_on():
    with pytest.raises(InputError, match=r"Python 3\.12 or 3\.13"):
        load_parser("hazm", "fa")

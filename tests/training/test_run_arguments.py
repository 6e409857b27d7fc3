import pytest

from indicator_bert import InputError
from indicator_bert.training.run_arguments import resolve_arguments


def resolve_options(**options):
    return resolve_arguments({"train_file": "train.csv", "output_dir": "out"} | options)


def test_explicit_values_override_the_recipe_which_overrides_the_defaults():
    arguments = resolve_options(recipe="paper", learning_rate=0.5, head="linear")
    args = arguments.create_training_arguments()
    assert (args.learning_rate, args.per_device_train_batch_size, args.num_train_epochs) == (0.5, 16, 5)
    assert (arguments.config_values["head"], arguments.config_values["markers"][0]) == ("linear", "e11")
    assert arguments.model_name_or_path == "google-bert/bert-base-uncased"
    assert arguments.explicit_names == {"train_file", "output_dir", "recipe", "learning_rate", "head"}


def test_another_language_gets_a_multilingual_encoder_and_no_parser():
    arguments = resolve_options(language="FA")
    assert arguments.model_name_or_path == "FacebookAI/xlm-roberta-base"
    assert arguments.config_values == {"language": "fa", "parser": None, "indicator": "none"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"parser": "stanza"}, {"parser": "stanza", "dependency_path": True}),
        ({"parser": "hazm", "dependency_path": False}, {"parser": "hazm", "dependency_path": False}),
        ({"recipe": "ut-bert"}, {"parser": "stanza", "syntax_embedding": True, "loss": "pairwise"}),
    ],
)
def test_persian_with_a_parser_keeps_the_input_of_the_recipe(options, expected):
    assert resolve_options(language="fa", **options).config_values.items() >= expected.items()


def test_columns_can_be_named_by_keyword_or_in_a_dict():
    arguments = resolve_options(text_column="Phrase", columns={"label": "Kind"})
    assert arguments.reading.columns == {"text": "Phrase", "label": "Kind"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "persian"}, "Use --language fa"),
        ({"language": "en,fa-IR"}, "Use --language fa"),
        ({"language": "german"}, "ISO 639"),
        ({"learning_rat": 1}, "Did you mean 'learning_rate'"),
        ({"recipe": "tiny"}, "recipe='tiny' is unknown"),
        ({"dataset_name": "set"}, "either --train_file or --dataset_name"),
        ({"validation_file": "dev.csv", "validation_split": 0.1}, "either --validation_file or --validation_split"),
        ({"unlabeled_file": "more.txt"}, "Give a teacher"),
        ({"output_dir": None}, "output_dir is required"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        resolve_options(**options)


def test_help_shows_the_own_options_with_their_defaults(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    help_text = cli("train", "--help").out
    assert len(help_text.splitlines()) <= 100
    assert "(default: 6e-05)" in help_text
    assert "--adam_beta1" not in help_text


def test_help_all_shows_the_other_training_arguments(cli):
    assert "--adam_beta1" in cli("distill", "--help_all").out

"""The options that `train` and `distill` share. An option that is not given stays None, so the recipe can set it."""

import sys
from argparse import SUPPRESS, Action, ArgumentParser, HelpFormatter, Namespace
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from transformers import HfArgumentParser
from transformers.hf_argparser import string_to_bool

from ..model.base_config import CHOICES, PROBLEM_TYPES, BaseConfig
from ..training.arguments import RelationArguments
from ..training.recipes import RECIPES
from ..training.run import train_model
from ..training.tasks import TASKS
from .card_options import add_card_arguments
from .reading_options import add_reading_arguments

_BOOLEAN = {"type": string_to_bool, "nargs": "?", "const": True, "metavar": "BOOL"}
_CONFIG_OPTIONS: dict[str, dict[str, Any]] = {
    "problem_type": {"choices": PROBLEM_TYPES, "help": "whether a pair can have several labels (default: one)"},
    "language": {"metavar": "CODES", "help": "such as en, fa or en,fa"},
    "parser": {"choices": [name for name in CHOICES["parser"] if name]},
    "parser_model": {"metavar": "MODEL", "help": "the parser's model, by name or directory"},
    "indicator": {"choices": CHOICES["indicator"]},
    "dependency_path": {**_BOOLEAN, "help": "take indicator words from the dependency path too"},
    "network": {"choices": CHOICES["network"]},
    "head": {"choices": CHOICES["head"]},
    "pool_cls": {**_BOOLEAN, "help": "classify from the first token too"},
    "classifier_dropout": {"type": float, "metavar": "P", "help": "the dropout before the classifier"},
    "loss": {"choices": [name for name in CHOICES["loss"] if name not in ("distillation", "bag")]},
    "markers": {"nargs": 4, "metavar": "TEXT", "help": "before and after e1, then e2"},
    "syntax_embedding": {**_BOOLEAN, "help": "add embeddings of each word's tags to the input"},
    "max_seq_length": {"type": int, "metavar": "N", "help": "the most tokens in an input"},
    "context_tokens": {"type": int, "metavar": "N", "help": "read only N tokens before and after the pair"},
    "max_pair_distance": {
        "type": int,
        "metavar": "N",
        "help": "extraction: the most tokens of a pair across sentences",
    },
    "token_mask_rate": {"type": float, "metavar": "P", "help": "extraction: the share of tokens masked in training"},
    "relation_loss_weight": {"type": float, "metavar": "W", "help": "extraction: relative to the entity loss"},
}
_DEFAULT_DESCRIPTIONS = {"max_seq_length": "128; extraction: 256", "max_pair_distance": "from the data"}
# The fields of `RelationArguments` that `--help` shows, with their metavars.
_COMMON_TRAINING_OPTIONS = {
    "num_train_epochs": "N",
    "per_device_train_batch_size": "N",
    "learning_rate": "RATE",
    "head_learning_rate": "RATE",
    "syntax_learning_rate": "RATE",
    "layer_decay": "RATIO",
    "encoder_layers": "N",
    "frozen_layers": "N",
    "head_l2": "WEIGHT",
    "balance_classes": "BOOL",
    "seed": "N",
    "bf16": "BOOL",
    "cuda_graphs": "BOOL",
    "resume_from_checkpoint": "DIR",
    "push_to_hub": "BOOL",
    "hub_model_id": "ID",
}
_SHORT_HELP = {"seed": "the random seed", "push_to_hub": "publish the model", "hub_model_id": "the Hub repository"}


class _ShowAllOptions(Action):
    """`--help_all`: restores the hidden help texts in `const`, prints the help and exits."""

    def __call__(self, parser: ArgumentParser, *args: Any, **kwargs: Any) -> None:
        for action, help_text in self.const.items():
            action.help = help_text
        parser.print_help()
        parser.exit()


def add_training_arguments(parser: ArgumentParser, default_recipe: str) -> None:
    """Add the options for the data, the model, the trainer and the card."""
    parser.formatter_class = partial(HelpFormatter, max_help_position=36)
    parser.epilog = (
        "The defaults shown are those of the recipe `default`, which adapts them to few rows. A given option wins."
    )
    group = parser.add_argument_group("run")
    group.add_argument("--train_file", nargs="+", action="extend", metavar="FILE", help="one or several")
    group.add_argument("--validation_file", metavar="FILE", help="scored after each epoch; calibrates the model")
    group.add_argument("--validation_split", type=float, metavar="FRACTION", help="hold out training rows instead")
    group.add_argument("--test_file", metavar="FILE", help="predicted and scored after training")
    group.add_argument(
        "--label_name_rows", type=int, metavar="N", help="synthetic rows per label (default: up to 4 for few rows)"
    )
    group.add_argument("--output_dir", required=True, metavar="DIRECTORY", help="where to save the model")
    group.add_argument(
        "--overwrite_output_dir", "--overwrite", action="store_true", default=None, help="replace the model there"
    )
    group.add_argument("--task", choices=list(TASKS), help="default: classification")
    group.add_argument(
        "--recipe", choices=RECIPES, metavar="NAME", help=f"{', '.join(RECIPES)} (default: {default_recipe})"
    )
    group.add_argument(
        "--model_name_or_path", metavar="MODEL", help="an encoder (default: the recipe's), or a model to continue"
    )
    group.add_argument(
        "--encoder_only", action="store_true", default=None, help="start a new head on a trained model's encoder"
    )
    add_reading_arguments(parser)
    _add_config_arguments(parser)
    _add_trainer_arguments(parser)
    group = parser.add_argument_group("model card")
    group.add_argument("--card_dataset", metavar="NAME", help="the data's name or Hub id (default: --dataset_name)")
    add_card_arguments(group)


def run_training(args: Namespace) -> None:
    """Call `train_model` with the given options, and print the scores."""
    options = {name: value for name, value in vars(args).items() if value is not None and name != "usage_error"}
    # `Trainer` prints its progress to standard output, which is for results.
    with redirect_stdout(sys.stderr):
        result = train_model(**options)
    if result.is_main_process:
        print(*(f"{name.title()} set\n{results}\n" for name, results in result.results.items()), sep="\n", end="")


def _add_config_arguments(parser: ArgumentParser) -> None:
    group, defaults = parser.add_argument_group("model"), BaseConfig()
    for name, options in _CONFIG_OPTIONS.items():
        default = _DEFAULT_DESCRIPTIONS.get(name, getattr(defaults, name))
        group.add_argument(f"--{name}", **options).help = _append_default(options.get("help", ""), default)


def _add_trainer_arguments(parser: ArgumentParser) -> None:
    """Copy the options that `HfArgumentParser` generates, without their defaults."""
    common_group = parser.add_argument_group("training")
    other_group = parser.add_argument_group("other TrainingArguments")
    hidden_help_texts: dict[Action, str | None] = {}
    for action in parser._actions:
        if action.dest.endswith("_column") and action.dest not in ("text_column", "label_column"):
            hidden_help_texts[action], action.help = action.help, SUPPRESS
    for action in HfArgumentParser(RelationArguments, add_help=False)._actions:
        if action.dest == "output_dir":
            continue
        # `cli.main` converts dashes to underscores.
        action.option_strings = [option for option in action.option_strings if "-" not in option[2:]]
        is_negation = f"--{action.dest}" not in action.option_strings
        action.help = _append_default(
            _SHORT_HELP.get(action.dest, action.help or ""), None if is_negation else action.default
        )
        action.default = None
        if action.dest in _COMMON_TRAINING_OPTIONS and not is_negation:
            action.metavar = _COMMON_TRAINING_OPTIONS[action.dest]
            common_group._add_action(action)
        else:
            hidden_help_texts[action], action.help = action.help, SUPPRESS
            other_group._add_action(action)
    help_text = "also show the other column options and TrainingArguments"
    parser.add_argument("--help_all", action=_ShowAllOptions, nargs=0, const=hidden_help_texts, help=help_text)


def _append_default(help_text: str, default: Any) -> str:
    if default is None:
        return help_text
    value = " ".join(default) if isinstance(default, list) else str(default).lower()
    return f"{help_text} (default: {value})" if help_text else f"default: {value}"

"""The typed arguments of one run, resolved in order of precedence: explicit values, the recipe, the defaults."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from os import PathLike
from typing import Any

from ..data.reader import Source
from ..data.source import ReadOptions
from ..model.base_config import MULTI_LABEL, BaseConfig
from ..model.columns import DEFAULT_COLUMN_NAMES
from ..model.example import InputError
from .arguments import RelationArguments
from .continuation import find_trained_config
from .recipes import load_recipe
from .teachers import get_teacher_settings

logger = logging.getLogger(__name__)
VERB_FINAL_LANGUAGES = ("fa",)
MAX_LABEL_NAME_ROWS = 100
_EXTRACTION_OPTIONS = ("max_pair_distance", "token_mask_rate", "relation_loss_weight")
# The config values that an argument or a recipe may set. `BaseConfig` types, documents and checks them.
CONFIG_OPTIONS = (
    "problem_type",
    "language",
    "parser",
    "parser_model",
    "indicator",
    "dependency_path",
    "network",
    "head",
    "pool_cls",
    "classifier_dropout",
    "loss",
    "markers",
    "syntax_embedding",
    "max_seq_length",
    "context_tokens",
    *_EXTRACTION_OPTIONS,
)
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(-[a-z]+)?")
_LANGUAGE_ALIASES = {"fa": r"persian|farsi|fas|per|pes|fa[-_].*", "en": r"english|eng|en[-_].*"}
# The run derives these reading options from its data.
_DERIVED_READ_OPTIONS = {"needs_labels", "type_pairs", "ignore_relations", "chunk_length", "multi_label"}


@dataclass(frozen=True)
class DataArguments:
    """The sources of the splits. A source is a path, or rows such as a `Dataset` or a `DataFrame`.

    Args:
        train_file: One source, or a list of paths.
        validation_file: The source that is scored after each epoch and calibrates the model.
        test_file: The source that is predicted, and scored if it has labels, after training.
        validation_split: The fraction of the training rows to hold out, instead of `validation_file`.
        dataset_name: A Hub data set with a `train` split, instead of `train_file`.
        dataset_config_name: The configuration of `dataset_name`.
        label_name_rows: The number of synthetic rows per label, made from its name. None chooses it from the data.
    """

    train_file: Source | None = None
    validation_file: Source | None = None
    test_file: Source | None = None
    validation_split: float | None = None
    dataset_name: str | None = None
    dataset_config_name: str | None = None
    label_name_rows: int | None = None

    def __post_init__(self) -> None:
        if (self.train_file is None) == (self.dataset_name is None):
            raise InputError("Give either --train_file or --dataset_name.")
        if self.validation_file is not None and self.validation_split:
            raise InputError("Give either --validation_file or --validation_split.")
        if not 0 <= (self.label_name_rows or 0) <= MAX_LABEL_NAME_ROWS:
            raise InputError(f"--label_name_rows is {self.label_name_rows}. Give 0 to {MAX_LABEL_NAME_ROWS}.")


@dataclass(frozen=True)
class DistillationArguments:
    """The teachers and the transfer set. A run without a teacher trains on the labels.

    Args:
        teacher: The directories or Hub ids of checkpoints or exports.
        unlabeled_file: Further sentences: plain text, or any supported source.
        pairs_per_sentence: The number of further entity pairs to sample from each sentence.
    """

    teacher: Sequence[str] = ()
    unlabeled_file: Source | None = None
    pairs_per_sentence: int = 5


@dataclass(frozen=True)
class CardArguments:
    """The model card's content that the run cannot derive.

    Args:
        card_dataset: The data's name or Hub id. The default is `dataset_name`.
        license: A license id, such as `apache-2.0`.
        widget_examples: A file of tagged sentences for the model's page.
    """

    card_dataset: str | None = None
    license: str | None = None
    widget_examples: str | PathLike[str] | None = None


@dataclass(frozen=True, kw_only=True)
class RunArguments:
    """All the arguments of a run.

    Args:
        model_name_or_path: The directory or Hub id of an encoder, or of a trained model to continue.
        trained_config: The config of that model, if the run continues it.
        is_encoder_trained: Whether it is a trained model, even if the run keeps only its encoder.
        recipe: The name of the recipe that the values include.
        task: The kind of model to train.
        overwrite_output_dir: Whether to replace a model in `output_dir`.
        data: The sources of the splits.
        reading: How to read the sources.
        distillation: The teachers, if any.
        card: The model card's options.
        config_values: The config values that differ from the config's defaults by an argument or the recipe.
        training_values: The same for `RelationArguments`.
        explicit_names: The names of the values that the caller gave, as opposed to the recipe.
    """

    model_name_or_path: str
    trained_config: BaseConfig | None = None
    is_encoder_trained: bool = False
    recipe: str
    task: str = "classification"
    overwrite_output_dir: bool = False
    data: DataArguments
    reading: ReadOptions
    distillation: DistillationArguments
    card: CardArguments
    config_values: dict[str, Any] = field(default_factory=dict)
    training_values: dict[str, Any] = field(default_factory=dict)
    explicit_names: frozenset[str] = frozenset()

    @property
    def languages(self) -> list[str]:
        """The model's language codes."""
        return self.config_values.get("language", BaseConfig.language).split(",")

    @property
    def is_multi_label(self) -> bool:
        """Whether a pair can have several labels."""
        return bool(self.config_values.get("problem_type") == MULTI_LABEL)

    @property
    def seed(self) -> int:
        """The random seed."""
        seed: Any = self.training_values.get("seed", RelationArguments.seed)
        return int(seed)

    def create_training_arguments(self) -> RelationArguments:
        """Return the trainer's arguments. This initializes the devices and the process group."""
        try:
            return RelationArguments(**self.training_values)
        except ValueError as error:
            raise InputError(str(error)) from None


def resolve_arguments(options: Mapping[str, Any]) -> RunArguments:
    """Merge the explicit `options`, which are `train_model`'s keywords, over their recipe, and group them by type."""
    explicit = _normalize_options(options)
    recipe = explicit.get("recipe", "student" if explicit.get("teacher") else "default")
    source_config = find_trained_config(name) if (name := explicit.get("model_name_or_path")) else None
    trained_config = source_config if source_config and _can_keep_head(source_config, explicit) else None
    values = _adapt_recipe(recipe, explicit, trained_config) | explicit
    values.update(recipe=recipe, trained_config=trained_config, is_encoder_trained=source_config is not None)
    values.pop("encoder_only", None)
    if trained_config:
        values["symmetric_labels"] = [*trained_config.symmetric_labels, *values.get("symmetric_labels", ())]

    def pop_values(names: Sequence[str]) -> dict[str, Any]:
        return {name: values.pop(name) for name in names if name in values}

    columns = {role: column for role in DEFAULT_COLUMN_NAMES if (column := values.pop(f"{role}_column", None))}
    reading = pop_values(_get_option_names(ReadOptions))
    groups: dict[str, Any] = {
        "data": DataArguments(**pop_values(_get_option_names(DataArguments))),
        "reading": ReadOptions(**reading | {"columns": reading.get("columns", {}) | columns}),
        "distillation": DistillationArguments(**pop_values(_get_option_names(DistillationArguments))),
        "card": CardArguments(**pop_values(_get_option_names(CardArguments))),
        "config_values": pop_values(CONFIG_OPTIONS),
        "training_values": pop_values(_get_option_names(RelationArguments)),
    }
    explicit_names = frozenset(name for name, value in explicit.items() if (name, value) != ("loss", "auto"))
    return RunArguments(**values, **groups, explicit_names=explicit_names)


def _get_option_names(arguments_class: type) -> list[str]:
    return [option.name for option in fields(arguments_class) if option.init]


def _normalize_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Check the names of `options`, and convert the values that have several accepted forms."""
    values = dict(options)
    if "resume" in values:
        values["resume_from_checkpoint"] = values.pop("resume")
    _check_option_names(values)
    if not values.get("output_dir"):
        raise InputError("output_dir is required. Give the directory to save the model in.")
    for name in ("output_dir", "model_name_or_path", "parser_model", "resume_from_checkpoint"):
        if values.get(name):
            values[name] = str(values[name])
    if teachers := values.get("teacher"):
        values["teacher"] = [str(teachers)] if isinstance(teachers, str | PathLike) else list(map(str, teachers))
    elif unused_names := sorted(values.keys() & {"unlabeled_file", "pairs_per_sentence"}):
        raise InputError(f"{unused_names[0]} applies to distillation only. Give a teacher.")
    if values.get("label_name_rows") and (teachers or values.get("task") == "extraction"):
        raise InputError("--label_name_rows applies only to a classifier that is trained without a teacher.")
    if "language" in values:
        values["language"] = _normalize_language(values["language"])
    return values


def _check_option_names(values: Mapping[str, Any]) -> None:
    known_names = {"model_name_or_path", "recipe", "task", "overwrite_output_dir", "encoder_only", *CONFIG_OPTIONS}
    known_names |= {f"{role}_column" for role in DEFAULT_COLUMN_NAMES}
    for arguments_class in (DataArguments, ReadOptions, DistillationArguments, CardArguments, RelationArguments):
        known_names |= set(_get_option_names(arguments_class)) - _DERIVED_READ_OPTIONS
    if unknown_names := sorted(values.keys() - known_names):
        matches = get_close_matches(unknown_names[0], known_names, n=1)
        remedy = f"Did you mean {matches[0]!r}?" if matches else "`indicator-bert train --help` lists the options."
        raise InputError(f"The option {unknown_names[0]!r} is unknown. {remedy}")


def _normalize_language(language: str) -> str:
    """Return the codes in lower case, separated by commas."""
    codes = language.lower().replace(",", " ").split()
    for code in codes or [""]:
        for standard_code, pattern in _LANGUAGE_ALIASES.items():
            if re.fullmatch(pattern, code):
                raise InputError(f"--language {code} is not a supported code. Use --language {standard_code}.")
        if not _LANGUAGE_CODE.fullmatch(code):
            raise InputError(f"--language {code!r} is not a language code. Use an ISO 639 code, such as en, fa or de.")
    return ",".join(dict.fromkeys(codes))


def _can_keep_head(config: BaseConfig, explicit: Mapping[str, Any]) -> bool:
    """Return whether this run can keep the head of the trained model that has `config`."""
    if explicit.get("encoder_only"):
        return False
    if explicit.get("teacher") or config.task != explicit.get("task", "classification"):
        reason = "A student starts a new head" if explicit.get("teacher") else f"It has --task {config.task}"
        logger.warning("This run keeps only the encoder of %s. %s.", explicit["model_name_or_path"], reason)
        return False
    return True


def _get_trained_settings(config: BaseConfig) -> dict[str, Any]:
    """Return the config values that a run inherits. It derives the others from its own data."""
    settings = {name: getattr(config, name) for name in CONFIG_OPTIONS if name != "max_pair_distance"}
    if not config.is_multi_label:
        del settings["problem_type"]
    # These losses follow from the data, and the ranking loss also from the number of labels per pair.
    if config.loss in ("distillation", "bag", "ranking", "few-shot"):
        del settings["loss"]
    return settings


def _load_task_recipe(name: str, explicit: Mapping[str, Any]) -> dict[str, Any]:
    values = load_recipe(name)
    extraction_values = values.pop("extraction", None)
    if explicit.get("task") == "extraction":
        if extraction_values is None:
            raise InputError(f"recipe={name!r} is for classification. Use default, small or large for extraction.")
        values |= extraction_values
    elif option := next((name for name in _EXTRACTION_OPTIONS if name in explicit), None):
        raise InputError(f"--{option} applies only to --task extraction.")
    return values


def _adapt_recipe(name: str, explicit: Mapping[str, Any], trained_config: BaseConfig | None) -> dict[str, Any]:
    """Return the recipe's values for the run's trained model, teachers, language and parser."""
    values = _load_task_recipe(name, explicit)
    multilingual_values = values.pop("multilingual")
    if trained_config:
        values = _get_trained_settings(trained_config) | values
    has_parser, teachers = "parser" in explicit, explicit.get("teacher")
    if teachers:
        values |= get_teacher_settings(teachers)
    if has_parser and explicit["parser"] != values.get("parser", explicit["parser"]):
        values |= {"parser_model": None, "dependency_path": False}
    language = explicit.get("language", values.get("language", "en"))
    if language == "en":
        return values
    values |= multilingual_values
    if trained_config and language == trained_config.language and not has_parser:
        return values
    if not has_parser and (values.get("parser") in (None, "textblob") or "," in language):
        values["parser"] = None
        if values.get("indicator") != "only":
            values["indicator"] = "none"
    elif has_parser or not teachers:
        values["dependency_path"] = language in VERB_FINAL_LANGUAGES
    return values

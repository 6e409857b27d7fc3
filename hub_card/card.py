"""Writing and updating the model card."""

import json
import re
import shlex
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from itertools import product
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from indicator_bert import __version__
from indicator_bert.data.atomic_writes import write_atomically
from indicator_bert.evaluation.document_scorer import METRIC_TITLES, DocumentResults
from indicator_bert.evaluation.report import render_confusion_matrix
from indicator_bert.evaluation.results import Results, format_template_values
from indicator_bert.evaluation.scorer import HEADLINE_METRICS
from indicator_bert.inference.loading import load_config, load_pipeline
from indicator_bert.model.base_config import BaseConfig
from indicator_bert.model.example import Example, InputError, Span
from indicator_bert.model.markup import write_markup

from .files import CARD_FILE, CONFUSION_MATRIX_FILE, get_requirements
from .widget import build_widget, get_default_widget_examples, read_widget_examples

if TYPE_CHECKING:
    from transformers import TrainingArguments

_DEFAULT_TAGS = ("indicator-bert", "relation-classification", "relation-extraction")
_TITLES = {"classification": "Indicator BERT relation classifier", "extraction": "Indicator BERT relation extractor"}
_PIPELINE_TASKS = {"classification": "text-classification", "extraction": "relation-extraction"}
_HUB_ID = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_SYNTAX_EXAMPLES = {
    "en": Example("", "The fire was caused by fuel.", Span(4, 8), Span(23, 27)),
    "fa": Example("", "کتاب در کیف بود.", Span(0, 4), Span(8, 11)),
}


@dataclass
class ModelCardMetadata:
    """What the card states beyond the config. It has a field for each parameter of `Trainer.create_model_card`.

    Args:
        recipe: The name of the training recipe.
        dataset: The Hub id or the name of the training data, and never a path.
        license: A license id. By default the card claims none.
        train_rows: The number of training rows, or of documents for an extraction model.
        results: The results by split: `validation`, `test` or both.
        widget: The entries from `build_widget`.
        language: Language codes. By default the config's.
        tags: Tags to add to the default ones.
        model_name: The title of the card.
        finetuned_from: The Hub id of the base model. By default the config's `encoder_name`.
        tasks: The task types under which the results are listed. By default the pipeline's task.
        dataset_tags: The Hub ids of the training data. By default those of `dataset` that have that form.
        dataset_args: The configuration of the data set.
    """

    recipe: str | None = None
    dataset: str | list[str] | None = None
    license: str | None = None
    train_rows: int | None = None
    results: dict[str, Results | DocumentResults] = field(default_factory=dict)
    widget: list[dict[str, Any]] = field(default_factory=list)
    language: str | list[str] | None = None
    tags: str | list[str] | None = None
    model_name: str | None = None
    finetuned_from: str | None = None
    tasks: str | list[str] | None = None
    dataset_tags: str | list[str] | None = None
    dataset_args: str | list[str] | None = None

    @property
    def dataset_name(self) -> str:
        """The names of the training data in one string, which is empty if none is known."""
        return ", ".join(_as_list(self.dataset or self.dataset_tags))


def write_card(directory: Path, config: BaseConfig, args: "TrainingArguments", metadata: ModelCardMetadata) -> None:
    """Write `README.md` into `directory`, with the test or else the validation results, and a classifier's matrix."""
    split = next((name for name in ("test", "validation") if name in metadata.results), None)
    results = metadata.results.get(split or "")
    if isinstance(results, Results):
        (directory / CONFUSION_MATRIX_FILE).write_text(render_confusion_matrix(results.scores), encoding="utf-8")
    else:
        (directory / CONFUSION_MATRIX_FILE).unlink(missing_ok=True)
    body = _load_template().render(
        config=config,
        title=metadata.model_name or _TITLES[config.task],
        dataset_name=metadata.dataset_name,
        split=split,
        results=results,
        confusion_matrix_file=CONFUSION_MATRIX_FILE,
        **(format_template_values(results) if isinstance(results, Results) else {}),
        install=shlex.join(["torch", *get_requirements(config)]),
        parser_name=PurePath(config.parser_model or "").name,
        sentence=json.dumps(_format_syntax_example(config), ensure_ascii=False),
        entity_types=sorted({name for pair in config.type_pairs for name in pair}),
        settings=_collect_settings(config, args, metadata),
    )
    header = _build_card_data(config, metadata).to_yaml()
    with write_atomically(directory / CARD_FILE) as staged_path:
        staged_path.write_text(f"---\n{header}\n---\n\n{body}", encoding="utf-8")


def update_card(directory: Path, widget_file: str | None = None, license_id: str | None = None) -> ModelCard:
    """Set the widget and the license of a saved card, and keep the user's edits.

    Args:
        directory: A checkpoint.
        widget_file: The widget's examples. By default a card without a widget gets the package's examples.
        license_id: The license to set, if any.

    Returns:
        The updated card.

    Raises:
        InputError: If `directory` has no readable card.
    """
    config, path = load_config(directory), directory / CARD_FILE
    if not path.is_file():
        raise InputError(
            f"{directory} has no {CARD_FILE}. Give a directory that train or `trainer.save_model()` wrote."
        )
    try:
        card = ModelCard.load(path)
    except Exception as error:  # The YAML parser's errors and the client's share no narrower base class.
        raise InputError(f"Cannot read {path}: {error}. Correct its metadata block.") from None
    if config.task == "extraction":
        if widget_file:
            raise InputError(
                "--widget_examples applies only to a classifier, and this is an extraction model. Omit it."
            )
        examples = []
    elif widget_file:
        examples = read_widget_examples(widget_file, config.type_pairs)
    else:
        examples = [] if card.data.get("widget") else get_default_widget_examples(config)
    if examples:
        card.data["widget"] = build_widget(load_pipeline(directory), examples)
    if license_id:
        card.data.license = license_id
    if examples or license_id:
        with write_atomically(path) as staged_path:
            card.save(staged_path)
    return card


@cache
def _load_template() -> Template:
    templates = Environment(
        loader=PackageLoader(__package__, "."), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["text"] = _escape_markdown
    return templates.get_template("card_template.md")


def _get_headline_metrics(results: Results | DocumentResults) -> dict[str, float]:
    if isinstance(results, DocumentResults):
        return {f"F1: {METRIC_TITLES[metric]}": counts.f1 for metric, counts in results.totals.items()}
    summary = results.scores.summarize()
    return {title: summary[name] for name, title in HEADLINE_METRICS.items()}


def _build_card_data(config: BaseConfig, metadata: ModelCardMetadata) -> ModelCardData:
    dataset_ids = _as_list(metadata.dataset_tags) or list(filter(_HUB_ID.fullmatch, _as_list(metadata.dataset)))
    tasks = _as_list(metadata.tasks) or [_PIPELINE_TASKS[config.task]]
    eval_results = [
        EvalResult(
            task_type=task,
            task_name=f"Relation {config.task}",
            dataset_type=dataset_ids[0] if dataset_ids else metadata.dataset_name or "custom",
            dataset_name=metadata.dataset_name or "The author's own data",
            dataset_config=", ".join(_as_list(metadata.dataset_args)) or None,
            dataset_split=split,
            metric_type="accuracy" if title == "Accuracy" else "f1",
            metric_name=title,
            metric_value=round(value, 4),
        )
        for task, (split, results) in product(tasks, metadata.results.items())
        for title, value in _get_headline_metrics(results).items()
    ]
    return ModelCardData(
        # The Hub has no tag for relation extraction, and would show code that fails under any other task's.
        pipeline_tag="other" if config.task == "extraction" else "text-classification",
        library_name="transformers",
        language=metadata.language or (config.languages if len(config.languages) > 1 else config.language),
        license=metadata.license,
        base_model=metadata.finetuned_from or config.encoder_name,
        datasets=dataset_ids or None,
        tags=list(dict.fromkeys([*_DEFAULT_TAGS, *_as_list(metadata.tags)])),
        model_name=metadata.model_name or "Indicator BERT",
        eval_results=eval_results or None,
        widget=metadata.widget or None,
    )


def _format_syntax_example(config: BaseConfig) -> str:
    example = _SYNTAX_EXAMPLES.get(config.language, _SYNTAX_EXAMPLES["en"])
    if config.task == "extraction":
        return example.text
    head_type, tail_type = config.type_pairs[0] if config.type_pairs else (None, None)
    head, tail = example.head._replace(type=head_type), example.tail._replace(type=tail_type)
    return write_markup(Example("", example.text, head, tail))


def _collect_settings(config: BaseConfig, args: "TrainingArguments", metadata: ModelCardMetadata) -> dict[str, Any]:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("transformers", "torch"))
    settings = {
        "Recipe": metadata.recipe,
        "Encoder": config.encoder_name or f"a local {config.encoder_config.model_type} model",
        "Indicator": config.indicator,
        "Parser": config.parser if config.needs_parser else None,
        "Network": None if config.network == "transformer" else config.network,
        **({"Head": config.head, "Loss": config.loss} if config.task == "classification" else {}),
        "Training documents" if config.task == "extraction" else "Training rows": metadata.train_rows,
        **({"Steps": args.max_steps} if args.max_steps > 0 else {"Epochs": f"{args.num_train_epochs:g}"}),
        "Batch size": args.train_batch_size * args.gradient_accumulation_steps * args.world_size,
        "Learning rate": args.learning_rate,
        "Seed": args.seed,
        "Hardware": f"{args.device.type.upper()}, {'bf16' if args.bf16 else 'fp16' if args.fp16 else 'fp32'}",
        "Versions": f"indicator-bert {__version__}, {libraries}",
    }
    return {name: value for name, value in settings.items() if value is not None}


def _as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _escape_markdown(value: object) -> str:
    """Replace the characters that would start markup, a link or a formula with character references."""
    markup = r"[\\`*\[\]<>|&~$:@#!]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
    return re.sub(markup, lambda match: f"&#{ord(match[0])};", " ".join(str(value).split()))

"""The widget's examples, each stored with the model's predictions."""

from collections.abc import Sequence
from typing import Any

from indicator_bert.data.reader import read_examples
from indicator_bert.data.samples import read_sample
from indicator_bert.model.base_config import BaseConfig
from indicator_bert.model.example import Example, InputError
from indicator_bert.model.labels import split_label
from indicator_bert.model.markup import write_markup
from indicator_bert.model.pipeline_mixin import RelationPipelineMixin

MAX_EXAMPLES = 20
WIDGET_TOP_K = 5
ADVICE = "The card has no widget examples. To add some, pass --widget_examples FILE to train or push."


def read_widget_examples(path: str, type_pairs: Sequence[Sequence[str]]) -> list[Example]:
    """Read the file of `--widget_examples`, which must have 1 to `MAX_EXAMPLES` rows."""
    examples = read_examples(path, type_pairs=type_pairs)
    if not 0 < len(examples) <= MAX_EXAMPLES:
        raise InputError(f"{path} has {len(examples)} rows. Give from 1 to {MAX_EXAMPLES} widget examples.")
    return examples


def get_default_widget_examples(config: BaseConfig) -> list[Example]:
    """Return one sentence of the package's sample for each relation that the model shares with it."""
    if config.language not in ("en", "fa") or config.type_pairs:
        return []
    relations = {split_label(label)[0] for label in config.labels if label != config.negative_label}
    sample = read_sample("persian" if config.language == "fa" else "test")
    by_relation = {split_label(example.label or "")[0]: example for example in reversed(sample)}
    return [by_relation[name] for name in sorted(relations & set(by_relation))]


def build_widget(pipeline: RelationPipelineMixin, examples: Sequence[Example]) -> list[dict[str, Any]]:
    """Return the `widget` entries of the card's metadata."""
    return [
        {
            "text": write_markup(example),
            "output": [{"label": output["label"], "score": round(output["score"], 4)} for output in outputs],
        }
        for example, outputs in zip(examples, pipeline(examples, top_k=WIDGET_TOP_K), strict=True)
    ]

"""The sample sentences that ship with the package."""

from dataclasses import replace
from importlib.resources import files
from itertools import cycle

from ..model.base_config import BaseConfig
from ..model.example import Example
from .reader import read_examples

_SAMPLE_DIRECTORY = files("indicator_bert.data") / "sample"


def read_sample(name: str) -> list[Example]:
    """Return the examples of the sample file `name`: `train`, `test` or `persian`."""
    return read_examples(str(_SAMPLE_DIRECTORY / f"{name}.tsv"))


def get_sample_examples(config: BaseConfig) -> list[Example]:
    """Return sample examples in the model's languages (Persian, or else English), with its entity types if any."""
    examples = read_sample("persian") if "fa" in config.languages else []
    examples += read_sample("test") if config.languages != ["fa"] else []
    if not config.type_pairs:
        return examples
    return [
        replace(example, head=example.head._replace(type=head_type), tail=example.tail._replace(type=tail_type))
        for example, (head_type, tail_type) in zip(examples, cycle(config.type_pairs))
    ]

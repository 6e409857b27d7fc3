"""Write docs/api.md from the docstrings of the package's public names."""

import inspect
import re
import textwrap
from pathlib import Path
from typing import Any

import indicator_bert
from indicator_bert.data.source import ReadOptions
from indicator_bert.model.base_config import BaseConfig

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """# Python API

Import each of these names from `indicator_bert`. The package has type annotations.

`python scripts/generate_api_reference.py` writes this page from the docstrings.
"""
SECTIONS = {
    "Training": ["train_model", "TrainingResult", "RelationTrainer", "RelationArguments", "RelationDataCollator"],
    "Prediction and scoring": ["load_pipeline", "Extractor", "suggest_rows", "load_metric"],
    "Data": ["read_examples", "read_documents", "Example", "Document", "Span", "Relation", "InputError"],
    "Models": ["IndicatorBertForRelationClassification", "IndicatorBertForRelationExtraction", "IndicatorBertConfig"],
}
# The methods that users call. The others are internal, or are hooks of transformers.
METHODS = {
    "RelationTrainer": ["train", "evaluate", "predict", "create_model_card", "push_to_hub"],
    "Extractor": ["__call__", "extract_documents"],
    "Example": ["to_dict"],
    "Document": ["to_dict"],
    "IndicatorBertForRelationClassification": ["from_encoder", "featurize", "forward"],
    "IndicatorBertForRelationExtraction": ["from_encoder", "forward"],
}
# Their constructors mostly have the parameters of transformers, which change with its version.
WITHOUT_SIGNATURE = {"RelationArguments", "IndicatorBertConfig", "InputError"}
_SECTION = re.compile(r"(Args|Attributes|Returns|Yields|Raises):\n(.*)", re.DOTALL)


def format_signature(name: str, item: Any) -> str:
    """Return the call signature of `item` as a code block, without annotations and `self`."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(item).parameters.values()
        if parameter.name != "self"
    ]
    signature = textwrap.fill(f"{name}{inspect.Signature(parameters)}", width=100, subsequent_indent="    ")
    return f"```text\n{signature}\n```"


def format_paragraph(paragraph: str) -> str:
    """Convert one paragraph of a Google-style docstring to Markdown."""
    if paragraph.startswith(">>>"):
        return f"```pycon\n{paragraph}\n```"
    if not (section := _SECTION.fullmatch(paragraph)):
        return " ".join(paragraph.split())
    title, body = section.groups()
    if title in ("Returns", "Yields"):
        return f"**{title}:** {' '.join(body.split())}"
    entries = (" ".join(entry.split()).split(": ", 1) for entry in re.split(r"\n(?= {4}\S)", body))
    return f"**{title}:**\n\n" + "\n".join(f"- `{name}`: {description}" for name, description in entries)


def format_docstring(item: Any) -> list[str]:
    """Return the Markdown paragraphs of the docstring of `item`."""
    return [format_paragraph(paragraph) for paragraph in (inspect.getdoc(item) or "").split("\n\n")]


def format_public_name(name: str) -> list[str]:
    """Return the Markdown paragraphs for `name` and its methods."""
    item = getattr(indicator_bert, name)
    paragraphs = [f"### {name}"] if name in WITHOUT_SIGNATURE else [f"### {name}", format_signature(name, item)]
    paragraphs += format_docstring(item)
    for method_name in METHODS.get(name, ()):
        method = getattr(item, method_name)
        paragraphs += [f"#### `{name}.{method_name}`", format_signature(method_name, method), *format_docstring(method)]
    return paragraphs


def format_page() -> str:
    """Return the content of docs/api.md."""
    paragraphs = [INTRODUCTION.strip()]
    for title, names in SECTIONS.items():
        paragraphs += [f"## {title}", *(paragraph for name in names for paragraph in format_public_name(name))]
    paragraphs += ["## Keyword values", "These classes are not exported. The docstrings above refer to their fields."]
    for keyword_class in (ReadOptions, BaseConfig):
        paragraphs += [f"### {keyword_class.__name__}", *format_docstring(keyword_class)]
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(format_page(), encoding="utf-8")

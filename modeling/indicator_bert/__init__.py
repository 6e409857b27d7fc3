"""Relation classification and extraction with syntactic indicators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.7.0"

if TYPE_CHECKING:
    from .data.reader import read_documents, read_examples
    from .evaluation.metric import load_metric
    from .extraction.extractor import Extractor
    from .extraction.suggestion import suggest_rows
    from .inference.loading import load_pipeline
    from .model.configuration_indicator_bert import IndicatorBertConfig
    from .model.documents import Document, Relation
    from .model.example import Example, InputError, Span
    from .model.modeling_extraction import IndicatorBertForRelationExtraction
    from .model.modeling_indicator_bert import IndicatorBertForRelationClassification
    from .training.arguments import RelationArguments
    from .training.collator import RelationDataCollator
    from .training.run import TrainingResult, train_model
    from .training.trainer import RelationTrainer

__all__ = [
    "Document",
    "Example",
    "Extractor",
    "IndicatorBertConfig",
    "IndicatorBertForRelationClassification",
    "IndicatorBertForRelationExtraction",
    "InputError",
    "Relation",
    "RelationArguments",
    "RelationDataCollator",
    "RelationTrainer",
    "Span",
    "TrainingResult",
    "load_metric",
    "load_pipeline",
    "read_documents",
    "read_examples",
    "suggest_rows",
    "train_model",
]

# Each name is imported on first use, so that commands without a model start without torch.
_MODULES = {
    "Document": "model.documents",
    "Example": "model.example",
    "Extractor": "extraction.extractor",
    "IndicatorBertConfig": "model.configuration_indicator_bert",
    "IndicatorBertForRelationClassification": "model.modeling_indicator_bert",
    "IndicatorBertForRelationExtraction": "model.modeling_extraction",
    "InputError": "model.example",
    "Relation": "model.documents",
    "RelationArguments": "training.arguments",
    "RelationDataCollator": "training.collator",
    "RelationTrainer": "training.trainer",
    "Span": "model.example",
    "TrainingResult": "training.run",
    "load_metric": "evaluation.metric",
    "load_pipeline": "inference.loading",
    "read_documents": "data.reader",
    "read_examples": "data.reader",
    "suggest_rows": "extraction.suggestion",
    "train_model": "training.run",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Hidden from type checkers, which would otherwise accept any attribute as `Any`.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

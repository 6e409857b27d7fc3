"""Running an `Extractor` on annotated documents, to score it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tqdm.auto import tqdm

from ..evaluation.document_scorer import WITHIN_SENTENCE, DocumentResults
from ..model.documents import Document, Relation
from ..model.example import Span
from ..model.extraction_features import ExtractionFeaturizer
from ..model.extractions import Extraction, merge_extractions
from .extractor import Extractor


def score_documents(
    extractor: Extractor,
    documents: Sequence[Document],
    *,
    from_text: bool,
    symmetric_labels: Sequence[str],
    featurizer: ExtractionFeaturizer | None = None,
) -> DocumentResults:
    """Score `extractor` with the gold entities of `documents`, and with those that it finds if `from_text`.

    Args:
        extractor: The model with its entity source and limits.
        documents: Annotated documents, without relations that have the negative label.
        from_text: Whether to also extract from the texts alone.
        symmetric_labels: The labels for which either order of the entities is correct.
        featurizer: An extraction model's featurizer, which determines the relations that are out of reach.
            Without it, those are the relations across sentences.

    Returns:
        The results.
    """

    def extract(inputs: Iterable[Document], description: str, require_known_types: bool) -> list[Extraction]:
        parts = extractor.extract_documents(inputs, require_known_types=require_known_types)
        return list(tqdm(merge_extractions(parts), description, total=len(documents), unit=" documents"))

    from_gold_entities = extract(documents, "With gold entities", require_known_types=True)
    texts = (replace(document, entities=None, relations=[]) for document in documents)
    extractions = extract(texts, "From raw text", extractor.detector is not None) if from_text else None
    results = DocumentResults(documents, extractions, from_gold_entities, symmetric_labels, negative_label="")
    if featurizer is None:
        results.unreachable_count = results.relation_count - results.totals[WITHIN_SENTENCE].support
    else:
        results.unreachable_count = featurizer.count_unreachable(documents)
    return results


def rename_entity_types(document: Document, type_map: Mapping[str, str]) -> Document:
    """Return `document` with the entity types that `type_map` has, in any letter case, replaced."""
    names = {old_type.casefold(): new_type for old_type, new_type in type_map.items()}

    def rename(entity: Span) -> Span:
        return entity._replace(type=names.get((entity.type or "").casefold(), entity.type))

    entities = list(dict.fromkeys(map(rename, document.entities or ())))
    relations = [Relation(rename(head), rename(tail), label) for head, tail, label in document.relations]
    return replace(document, entities=entities, relations=relations)

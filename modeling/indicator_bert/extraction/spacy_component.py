"""The spaCy component `indicator_bert`, which stores a Doc's relations in `doc._.relations`."""

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import filter_spans, minibatch

if TYPE_CHECKING:
    from ..model.example import Span
    from .extractor import Extractor

SPANS_KEY = "indicator_bert"

logger = logging.getLogger(__name__)


class RelationComponent:
    """Finds the relations among `doc.ents`. An extraction model also finds the entities of a Doc that has none set.

    Args:
        extractor: The extractor to run.
        overwrite_ents: Whether an extraction model replaces the entities that an earlier component set.
    """

    def __init__(self, extractor: "Extractor", overwrite_ents: bool = False) -> None:
        self._extractor = extractor
        self._overwrite_ents = overwrite_ents

    def __call__(self, doc: Doc) -> Doc:
        """Annotate `doc` in place and return it."""
        [doc] = self.pipe([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        """Annotate `docs` in batches of `batch_size`."""
        from ..model.documents import Document
        from ..model.extractions import merge_extractions

        _register_extension()
        for batch in minibatch(docs, batch_size):
            documents = [Document(str(index), doc.text, self._get_entities(doc)) for index, doc in enumerate(batch)]
            # A batch may be one sentence, whose entities may all be of other types.
            parts = self._extractor.extract_documents(documents, require_known_types=False)
            extractions = list(merge_extractions(parts))
            for skipped in self._extractor.summary.skipped:
                logger.warning("Skipped %.60r: %s", skipped.record["text"], skipped.problem)
            for doc, document, extraction in zip(batch, documents, extractions, strict=True):
                if document.entities is None:
                    _set_entities(doc, extraction.entities)
                doc._.relations = [relation.to_dict(document) for relation in extraction.relations]
                for relation in doc._.relations:
                    del relation["document"]
                yield doc

    def _get_entities(self, doc: Doc) -> "list[Span] | None":
        from ..model.example import Span

        if self._extractor.config.task == "extraction" and (self._overwrite_ents or not doc.has_annotation("ENT_IOB")):
            return None
        return [Span(entity.start_char, entity.end_char, entity.label_) for entity in doc.ents if entity.text.strip()]


def _register_extension() -> None:
    if not Doc.has_extension("relations"):
        Doc.set_extension("relations", default=None)


def _set_entities(doc: Doc, entities: "list[Span]") -> None:
    """Store all `entities` in `doc.spans`, and the longest of those that overlap in `doc.ents`."""
    from .annotation_writers import DEFAULT_ENTITY_TYPE

    spans = (
        doc.char_span(start, end, label=entity_type or DEFAULT_ENTITY_TYPE, alignment_mode="expand")
        for start, end, entity_type in entities
    )
    doc.spans[SPANS_KEY] = [span for span in spans if span is not None]
    doc.set_ents(filter_spans(doc.spans[SPANS_KEY]))


@Language.factory(
    "indicator_bert",
    default_config={"limits": {}, "type_map": {}, "all_pairs": False, "skip_invalid": False, "overwrite_ents": False},
    assigns=["doc._.relations"],
)
def make_component(
    nlp: Language,
    name: str,
    model: str,
    limits: dict[str, float],
    type_map: dict[str, str],
    all_pairs: bool,
    skip_invalid: bool,
    overwrite_ents: bool,
) -> RelationComponent:
    """Create the component. `limits` and the other settings are the arguments of `Extractor`."""
    # spaCy imports this module for every pipeline, so the package's other modules are imported on use.
    from ..model.example import InputError
    from .extractor import Extractor

    options: dict[str, Any] = {"type_map": type_map, "all_pairs": all_pairs, "skip_invalid": skip_invalid, **limits}
    extractor = Extractor(model, **options)
    if overwrite_ents and extractor.config.task != "extraction":
        raise InputError("overwrite_ents needs an extraction model, since a classifier finds no entities.")
    _register_extension()
    return RelationComponent(extractor, overwrite_ents)

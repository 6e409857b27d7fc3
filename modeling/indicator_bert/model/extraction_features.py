"""The one path from documents to the extraction model's inputs, for training and for all prediction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from .base_config import BaseConfig
from .batching import Arrays
from .documents import Document, Relation
from .example import MAX_TEXT_LENGTH, Example, InputError, Span
from .extraction_schema import normalize_relations
from .indicators import find_indicator
from .parsers import load_parser
from .windows import Window, WindowSplitter, locate_entities

# Upper bounds of the buckets for a pair's distance in tokens and in entities.
DISTANCE_BUCKETS = np.array([0, 1, 2, 3, 4, 5, 7, 10, 14, 20, 28, 40, 60])
DISTANCE_ID_COUNT = 2 * (len(DISTANCE_BUCKETS) + 1)
# Each input's shape after its batch axis and its variable-length axis.
INPUT_SHAPES = {
    "input_ids": (),
    "shape_ids": (),
    "sentence_ids": (),
    "boundary_mask": (2,),
    "entity_spans": (3,),
    "pairs": (5,),
    "labels": (2,),
    "indicator_labels": (2,),
}


class ExtractionFeaturizer:
    """Converts documents to windows, and windows to model inputs. `forward` documents the inputs.

    Args:
        config: The model's config.
        tokenizer: The model's backend tokenizer.
    """

    def __init__(self, config: BaseConfig, tokenizer: Tokenizer) -> None:
        self.config = config
        self._split = WindowSplitter(config, tokenizer)
        template = [item.token_id for item in self._split.tokenizer.template]
        text_index = template.index(None)
        self._prefix = np.array(template[:text_index], dtype=np.int64)
        self._suffix = np.array(template[text_index + 1 :], dtype=np.int64)
        self.prefix_length = text_index
        self._type_names = {name.casefold(): name for name in config.entity_types}
        self._type_ids = {name: index + 1 for index, name in enumerate(config.entity_types)}
        self._is_candidate = np.full((len(config.entity_types) + 2,) * 2, not config.type_pairs)
        for head_type, tail_type in config.type_pairs:
            self._is_candidate[self._type_ids[head_type], self._type_ids[tail_type]] = True

    def split_windows(self, document: Document) -> Iterator[Window]:
        """Yield the windows of `document`. Given entities get the model's spelling of their types."""
        for window in self._split(document):
            if window.core_entities:
                entities = (self._normalize_type(entity, document) for entity in window.core_entities)
                window.core_entities = list(dict.fromkeys(entities))
            yield window

    def get_entity_inputs(self, window: Window) -> Arrays:
        """Return the inputs of the pass that finds the entities of `window`'s core."""
        tokens = window.tokens
        text_slice = slice(self.prefix_length, self.prefix_length + len(tokens))
        inputs = self._get_token_inputs(window)
        input_ids = inputs["input_ids"]
        sentence_ids, boundary_mask = np.zeros_like(input_ids), np.zeros((len(input_ids), 2), np.int64)
        sentence_ids[text_slice] = tokens["sentence"] - tokens["sentence"][0] + 1
        boundary_mask[text_slice, 0], boundary_mask[text_slice, 1] = tokens["can_start"], tokens["can_end"]
        boundary_mask[: self.prefix_length + window.core_start, 1] = 0
        return inputs | {"sentence_ids": sentence_ids, "boundary_mask": boundary_mask}

    def get_relation_inputs(self, window: Window) -> Arrays:
        """Return the inputs of the pass that scores the pairs of `window.entities`."""
        tokens, entities = window.tokens, window.entities
        if len(entities) > self.config.max_seq_length:
            raise InputError(
                f"Document {window.document.id}, character {entities[0].start}: one window has {len(entities):,} "
                f"entities, and the limit is {self.config.max_seq_length}. Remove some of the overlapping entities."
            )
        first, last = locate_entities(tokens, entities)
        type_ids = np.array([self._type_ids.get(entity.type or "", 1) for entity in entities], dtype=np.int64)
        pair_first, pair_last = np.minimum.outer(first, first), np.maximum.outer(last, last)
        is_pair = (pair_last >= window.core_start) & (pair_last - pair_first <= tokens["reach"][pair_last])
        is_pair &= self._is_candidate[type_ids[:, None], type_ids]
        is_pair &= np.not_equal.outer(first, first) | np.not_equal.outer(last, last)
        heads, tails = np.nonzero(is_pair)
        token_gaps = np.maximum(first[heads], first[tails]) - np.minimum(last[heads], last[tails])
        sentence_gaps = tokens["sentence"][last[heads]] - tokens["sentence"][last[tails]]
        distance_ids = [
            2 * np.searchsorted(DISTANCE_BUCKETS, gaps) + (tails < heads)
            for gaps in (token_gaps, abs(heads - tails), abs(sentence_gaps))
        ]
        return {
            **self._get_token_inputs(window),
            "entity_spans": np.stack([first + self.prefix_length, last + self.prefix_length, type_ids], axis=1),
            "pairs": np.stack([heads, tails, *distance_ids], axis=1),
        }

    def iter_labelled_windows(self, document: Document) -> Iterator[tuple[Window, Arrays, list[tuple[int, Relation]]]]:
        """Yield each window of an annotated document, its inputs, and its gold relations with their pair indices."""
        relations = defaultdict(list)
        for head, tail, label in normalize_relations(document.relations, self.config):
            head, tail = self._normalize_type(head, document), self._normalize_type(tail, document)
            relations[head, tail].append(Relation(head, tail, label))
            if label in self.config.symmetric_labels:
                relations[tail, head].append(Relation(head, tail, label))
        previous = None
        for window in self.split_windows(replace(document, entities=document.entities or [])):
            if len(window.tokens):
                window.inherit_entities(previous)
                inputs, entities = self.get_entity_inputs(window) | self.get_relation_inputs(window), window.entities
                pairs = ((entities[head], entities[tail]) for head, tail in inputs["pairs"][:, :2].tolist())
                gold = [(index, relation) for index, pair in enumerate(pairs) for relation in relations.get(pair, ())]
                yield window, inputs, gold
            previous = window

    def count_unreachable(self, documents: Iterable[Document]) -> int:
        """Return the number of gold relations whose pair is never scored, because of its distance or its types."""
        count = 0
        for document in documents:
            windows = self.iter_labelled_windows(self.drop_unknown_types(document))
            reachable = {relation for _, _, gold in windows for _, relation in gold}
            count += len(normalize_relations(document.relations, self.config)) - len(reachable)
        return count

    def drop_unknown_types(self, document: Document) -> Document:
        """Return `document` without the entities whose types the model lacks, and without their relations."""
        if not self._type_names or document.entities is None:
            return document
        entities = dict.fromkeys(
            entity for entity in document.entities if (entity.type or "").casefold() in self._type_names
        )
        relations = [relation for relation in document.relations if {relation.head, relation.tail} <= entities.keys()]
        return replace(document, entities=list(entities), relations=relations)

    def build_training_rows(self, documents: Iterable[Document]) -> list[Arrays]:
        """Return the inputs and targets of every window of the annotated `documents`."""
        label_ids = {label: index + 1 for index, label in enumerate(self.config.labels)}
        rows = []
        for document in documents:
            for window, inputs, gold in self.iter_labelled_windows(document):
                labels = {(index, label_ids[relation.label]) for index, relation in gold if relation.label in label_ids}
                inputs["labels"] = np.array(sorted(labels), dtype=np.int64).reshape(-1, 2)
                if self.config.indicator == "learned":
                    inputs["indicator_labels"] = self._find_indicator_tokens(window, gold)
                rows.append(inputs)
        return rows

    def _find_indicator_tokens(self, window: Window, gold: Sequence[tuple[int, Relation]]) -> np.ndarray:
        """Return the pair index and token index of each token that the rules put in a gold pair's indicator."""
        config, examples = self.config, {}
        for pair_index, (head, tail, _) in gold:
            first, last = locate_entities(window.tokens, [head, tail])
            start, end, _ = window.get_sentence(first.min(), last.max())
            start, end = min(start, head.start, tail.start), max(end, head.end, tail.end)
            if end - start <= MAX_TEXT_LENGTH:
                text = window.document.text[start:end]
                examples[pair_index] = start, Example("", text, head.shift(-start), tail.shift(-start))
        texts = list(dict.fromkeys(example.text for _, example in examples.values()))
        parser = load_parser(config.parser, config.language, config.parser_model)
        parses = dict(zip(texts, parser(texts) if texts else (), strict=True))
        targets = []
        for pair_index, (offset, example) in examples.items():
            words = find_indicator(example, parses[example.text], config.dependency_path)
            first, last = locate_entities(window.tokens, [Span(word.start, word.end).shift(offset) for word in words])
            for first_token, last_token in zip(first.tolist(), last.tolist(), strict=True):
                targets += [(pair_index, self.prefix_length + token) for token in range(first_token, last_token + 1)]
        return np.array(targets, dtype=np.int64).reshape(-1, 2)

    def _get_token_inputs(self, window: Window) -> Arrays:
        return {
            "input_ids": np.concatenate([self._prefix, window.tokens["id"], self._suffix]),
            "shape_ids": np.concatenate([0 * self._prefix, window.tokens["shape_id"], 0 * self._suffix]),
        }

    def _normalize_type(self, entity: Span, document: Document) -> Span:
        if not self._type_names:
            return entity
        if (name := self._type_names.get((entity.type or "").casefold())) is None:
            raise InputError(
                f"Document {document.id}: the entity {document.text[entity.start : entity.end]!r:.60} has "
                f"type={entity.type!r}, and the model knows: {', '.join(self.config.entity_types)}."
            )
        return entity if name == entity.type else Span(entity.start, entity.end, name)


def pad_windows(rows: Sequence[Mapping[str, Any]], pad_token_id: int) -> Arrays:
    """Return the model inputs among `rows` as one batch, padded with zeros. No axis is left empty."""
    lengths = np.array([len(row["input_ids"]) for row in rows])
    batch = {"attention_mask": (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)}
    for name, trailing_shape in INPUT_SHAPES.items():
        if name in rows[0]:
            shape = (len(rows), max(1, *(len(row[name]) for row in rows)), *trailing_shape)
            batch[name] = np.full(shape, pad_token_id if name == "input_ids" else 0, dtype=np.int64)
            for index, row in enumerate(rows):
                if len(row[name]):
                    batch[name][index, : len(row[name])] = row[name]
    return batch

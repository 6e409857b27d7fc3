"""Time extraction from annotated documents with several models, as ratios to the first, with each one's F1."""

import statistics
import time
from argparse import ArgumentParser
from dataclasses import replace
from typing import NamedTuple

from indicator_bert import Document, Extractor, read_documents
from indicator_bert.evaluation.document_scorer import DocumentResults
from indicator_bert.inference.runtime import configure_process
from indicator_bert.model.extractions import Extraction, merge_extractions
from processes import print_header, print_row


class Run(NamedTuple):
    """The time and the results of one pass over the documents."""

    seconds: float
    extractions: list[Extraction]


def time_extraction(extractor: Extractor, documents: list[Document]) -> Run:
    """Extract from `documents` once."""
    start = time.perf_counter()
    extractions = list(merge_extractions(extractor.extract_documents(documents)))
    return Run(time.perf_counter() - start, extractions)


def get_median_seconds(runs: list[Run]) -> float:
    """Return the median time of `runs`."""
    return statistics.median(run.seconds for run in runs)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("documents", help="annotated documents")
    parser.add_argument("models", nargs="+", help="classifiers, extraction models or exports")
    parser.add_argument("--rounds", type=int, default=3, help="the models alternate, and medians are printed")
    args = parser.parse_args()
    configure_process()
    gold_documents = read_documents(args.documents)
    plain_documents = [replace(document, entities=None, relations=[]) for document in gold_documents]
    extractors = {model: Extractor(model) for model in args.models}
    entity_runs: dict[str, list[Run]] = {model: [] for model in extractors}
    text_runs: dict[str, list[Run]] = {model: [] for model in extractors}
    for model, extractor in list(extractors.items()) * args.rounds:
        list(extractor(replace(gold_documents[0], entities=(gold_documents[0].entities or [])[:2], relations=[])))
        entity_runs[model].append(time_extraction(extractor, gold_documents))
        if extractor.config.task == "extraction":
            text_runs[model].append(time_extraction(extractor, plain_documents))
    print_header("Model", "Gold entities, seconds", "Speed ratio", "F1", "Raw text, seconds", "Strict F1")
    for model, extractor in extractors.items():
        from_text = text_runs[model][0].extractions if text_runs[model] else None
        scores = DocumentResults(
            gold_documents, from_text, entity_runs[model][0].extractions, extractor.config.symmetric_labels
        ).summarize()
        seconds, first_seconds = (get_median_seconds(entity_runs[name]) for name in (model, args.models[0]))
        text_cells = ["", ""]
        if from_text:
            text_cells = [f"{get_median_seconds(text_runs[model]):.1f}", f"{100 * scores['relation_f1']:.2f}"]
        f1 = f"{100 * scores['relation_f1_gold_entities']:.2f}"
        print_row(model, f"{seconds:.1f}", f"{first_seconds / seconds:.1f}", f1, *text_cells)

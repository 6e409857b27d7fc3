"""`indicator-bert evaluate`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from pathlib import Path

from ...data.atomic_writes import write_atomically
from ...data.summary import count_unseen_labels, format_counts
from ...evaluation.document_scorer import DocumentResults
from ...evaluation.report import render_report
from ...evaluation.results import Results
from ...evaluation.scorer import create_label_normalizer
from ...evaluation.set_results import create_results
from ...inference.loading import load_config, predict_with_progress
from ...model.base_config import BaseConfig
from ...model.documents import Document
from ...model.example import Example, InputError
from ...model.labels import LabelNormalizer, check_directions, find_negative_label, get_relation_key
from ..extraction_options import add_extraction_arguments, create_extractor, load_extraction_pipeline
from ..model_options import add_device_arguments, add_model_arguments, load_model, print_json
from ..reading_options import add_input_arguments, get_model_requirements, read_input, read_input_documents

_DOCUMENT_OPTIONS = (
    "parser_language",
    "type_map",
    "max_distance",
    "max_path",
    "min_score",
    "min_far_score",
    "all_pairs",
)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_model_arguments(parser)
    add_device_arguments(parser)
    add_input_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print fractions as JSON, instead of a table")
    parser.add_argument(
        "--report", type=_parse_html_path, metavar="FILE.html", help="also write a page with the errors"
    )
    parser.add_argument(
        "--documents",
        action="store_true",
        help="score a classifier on whole documents with their gold entities; an entity source implies it",
    )
    add_extraction_arguments(parser)


def run_command(args: Namespace) -> None:
    """Print a model's scores on labelled data, and write the report if one is requested."""
    _check_report_path(args)
    config = load_config(args.model)
    has_entity_source = config.task == "extraction" or bool(args.ner_model or args.spacy_model or args.parser)
    results: Results | DocumentResults
    if has_entity_source or args.documents:
        results = _evaluate_documents(args, config, has_entity_source)
    else:
        results = _evaluate_rows(args, config)
    if args.json:
        print_json(results.to_dict())
    else:
        print(results)
    if args.report:
        # The page may be shared, so it gets names and no paths.
        model_name, data_name = (Path(name).resolve().name for name in (args.model, args.file or args.dataset_name))
        with write_atomically(args.report) as staged_path:
            staged_path.write_text(render_report(results, model_name, data_name, config.language), encoding="utf-8")


def _evaluate_rows(args: Namespace, config: BaseConfig) -> Results:
    for name in _DOCUMENT_OPTIONS:
        if (value := getattr(args, name)) is not None and value is not False:
            raise InputError(f"--{name} applies only to the scores of documents. Add --documents, or omit it.")
    examples, negative_label = _read_labelled_examples(args, config)
    predictions = list(predict_with_progress(load_model(args), examples))
    return create_results(predictions, config, negative_label)


def _evaluate_documents(args: Namespace, config: BaseConfig, from_text: bool) -> DocumentResults:
    from ...extraction.scoring import rename_entity_types, score_documents

    documents = [
        rename_entity_types(item, dict(args.type_map or ())) for item in _read_annotated_documents(args, config)
    ]
    pipeline = load_extraction_pipeline(args)
    return score_documents(
        create_extractor(pipeline, args),
        documents,
        from_text=from_text,
        symmetric_labels=[*config.symmetric_labels, *args.symmetric_labels],
        featurizer=pipeline.predictor.featurize if config.task == "extraction" else None,
    )


def _read_annotated_documents(args: Namespace, config: BaseConfig) -> list[Document]:
    # The reader drops a usual negative label by itself, and the model's may be another.
    negative_key = get_relation_key(config.negative_label or "")
    all_documents = list(read_input_documents(args, symmetric_labels=args.symmetric_labels))
    documents = [document for document in all_documents if document.entities is not None]
    for document in documents:
        document.relations = [item for item in document.relations if get_relation_key(item.label) != negative_key]
    labels = Counter(relation.label for document in documents for relation in document.relations)
    if not labels:
        raise InputError(
            f"{args.file or args.dataset_name} has no annotated relations to score against. "
            "To find the relations in plain text, use `indicator-bert extract`."
        )
    if skipped_count := len(all_documents) - len(documents):
        print(f"Documents without annotations, not scored: {skipped_count:,}", file=sys.stderr)
    known_keys = set(map(get_relation_key, config.labels))
    _print_unseen_labels(Counter({name: labels[name] for name in labels if get_relation_key(name) not in known_keys}))
    return documents


def _print_unseen_labels(counts: Counter[str]) -> None:
    if counts:
        print(f"Labels that the model does not have, scored as misses: {format_counts(counts)}", file=sys.stderr)


def _read_labelled_examples(args: Namespace, config: BaseConfig) -> tuple[list[Example], str | None]:
    """Return the examples and the negative label, both validated against the model's labels."""
    requirements = get_model_requirements(config, args)
    negative_label = requirements["negative_label"]
    if negative_label and LabelNormalizer(config.labels)(negative_label) not in config.labels:
        # The reader gives its negative label to a document's unrelated pairs, which would validate a misspelt one.
        requirements["negative_label"] = config.negative_label or negative_label
    examples = list(read_input(args, needs_labels=True, **requirements))
    if not examples:
        raise InputError(f"{args.file or args.dataset_name} has no rows to score.")
    references = {label for example in examples for label in example.get_labels()}
    negative_label = find_negative_label([*config.labels, *references], negative_label or "")
    normalize = create_label_normalizer(config.symmetric_labels)
    check_directions(map(normalize, references), map(normalize, config.labels))
    known_labels = set(map(normalize, config.labels))
    unknown_examples = [row for row in examples if not known_labels.issuperset(map(normalize, row.get_labels()))]
    _print_unseen_labels(count_unseen_labels(unknown_examples, config.labels))
    return examples, negative_label


def _check_report_path(args: Namespace) -> None:
    if not (args.report and args.report.exists()):
        return
    if not args.report.is_file():
        raise InputError(f"--report {args.report} is not a regular file. Choose another path.")
    if args.file and Path(args.file).exists() and args.report.samefile(args.file):
        raise InputError(f"--report {args.report} is the input file, which would be lost. Choose another path.")


def _parse_html_path(name: str) -> Path:
    if not name.lower().endswith((".html", ".htm")):
        raise ArgumentTypeError(f"{name} does not end in .html")
    return Path(name)

"""The options that `extract` and `serve` share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

from ..model.parsers import PARSERS
from .model_options import load_model

if TYPE_CHECKING:
    from ..extraction.extractor import Extractor

_EXTRACTOR_OPTIONS = (
    *("ner_model", "spacy_model", "parser", "parser_model", "parser_language", "all_pairs"),
    *("max_distance", "max_path", "min_score", "min_far_score"),
)


def add_extraction_arguments(parser: ArgumentParser) -> None:
    """Add the options of `Extractor`."""
    entities = parser.add_argument_group(
        "entities", "By default an extraction model finds the entities, and a classifier takes the nouns."
    )
    source = entities.add_mutually_exclusive_group()
    source.add_argument("--ner_model", metavar="MODEL", help="a token-classification model that finds the entities")
    source.add_argument("--spacy_model", metavar="MODEL", help="a spaCy pipeline that finds the entities")
    source.add_argument("--parser", choices=PARSERS, help="the parser that finds nouns; its model is --parser_model")
    entities.add_argument("--parser_language", metavar="CODE", help="the language of --parser (default: the model's)")
    entities.add_argument(
        "--type_map",
        type=_parse_type_mapping,
        action="append",
        metavar="OLD=NEW",
        help="read the entity type OLD as the model's type NEW; may be repeated",
    )
    limits = parser.add_argument_group(
        "limits", "The defaults depend on the model, and inf removes a maximum. An extraction model takes --min_score."
    )
    limits.add_argument("--max_distance", type=float, metavar="WORDS", help="between two entities")
    limits.add_argument("--max_path", type=float, metavar="STEPS", help="1 means adjacent entities that a word links")
    limits.add_argument("--min_score", type=float, metavar="SCORE", help="from 0 to 1")
    limits.add_argument("--min_far_score", type=float, metavar="SCORE", help="where the path is longer than 1")
    limits.add_argument("--all_pairs", action="store_true", help="accept a classifier without a negative label")


def load_extraction_pipeline(args: Namespace) -> Any:
    """Load the model. If `--parser` is not the model's own parser, `--parser_model` applies only to that one."""
    from ..extraction.extractor import select_parser_model

    parser_model = select_parser_model(args.model, args.parser, args.parser_model)
    return load_model(Namespace(**vars(args) | {"parser_model": parser_model}))


def create_extractor(pipeline: Any, args: Namespace, skip_invalid: bool = False) -> "Extractor":
    """Return the `Extractor` for a loaded `pipeline` and the options in `args`."""
    from ..extraction.extractor import Extractor

    return Extractor(pipeline, skip_invalid=skip_invalid, **get_extractor_options(args))


def get_extractor_options(args: Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `Extractor` that `add_extraction_arguments` defines."""
    return {name: getattr(args, name) for name in _EXTRACTOR_OPTIONS} | {"type_map": dict(args.type_map or ())}


def _parse_type_mapping(text: str) -> tuple[str, str]:
    old_type, _, new_type = text.partition("=")
    if not (old_type and new_type):
        raise ArgumentTypeError(f"{text} is not of the form OLD=NEW")
    return old_type, new_type

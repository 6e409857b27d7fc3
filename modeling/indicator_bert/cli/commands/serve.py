"""`indicator-bert serve`."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from ...inference.runtime import require_extra
from ..extraction_options import add_extraction_arguments, create_extractor, load_extraction_pipeline
from ..model_options import add_device_arguments, add_model_arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_model_arguments(parser)
    add_device_arguments(parser)
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, which only this machine reaches")
    parser.add_argument("--port", type=_parse_port, default=7860, help="default: 7860; 0 selects a free port")
    add_extraction_arguments(parser)


def run_command(args: Namespace) -> None:
    """Serve the model until the process is interrupted."""
    require_extra("serve", "gradio", "greenlet", "uvicorn")
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    from ...extraction.extractor import needs_all_pairs
    from ...serving.server import run_server
    from ...serving.service import Service

    pipeline = load_extraction_pipeline(args)
    # A classifier without a negative label still serves tagged sentences.
    can_extract = args.all_pairs or not needs_all_pairs(pipeline.predictor.config)
    run_server(Service(pipeline, create_extractor(pipeline, args) if can_extract else None), args.host, args.port)


def _parse_port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text} is not a port from 0 to 65535")
    return int(text)

"""The command line of a peer in benchmark_peers.py. A peer runs in its own environment, without this package.

    train MODEL DOCUMENTS ENCODER EPOCHS
    predict MODEL DOCUMENTS OUTPUT

DOCUMENTS is the output of `convert --documents`. `predict` writes the seconds and the relations as JSON.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Record = dict[str, Any]
# The start, end and type of the head, those of the tail, and the label.
Entity = tuple[int, int, str | None]
Triple = tuple[Entity, Entity, str]
Predict = Callable[[list[Record]], list[list[Triple]]]

ROUND_COUNT = 3


def run_worker(
    train_model: Callable[[Path, list[Record], str, int], None], load_model: Callable[[Path], Predict]
) -> None:
    """Run the operation that `sys.argv` names."""
    operation, model, documents_file, *options = sys.argv[1:]
    documents = list(map(json.loads, Path(documents_file).read_text("utf-8").splitlines()))
    if operation == "train":
        train_model(Path(model), documents, options[0], int(options[1]))
        return
    predict, durations = load_model(Path(model)), []
    predict(documents[:2])
    for _ in range(ROUND_COUNT):
        start = time.perf_counter()
        relations = predict(documents)
        durations.append(time.perf_counter() - start)
    Path(options[0]).write_text(json.dumps({"seconds": statistics.median(durations), "relations": relations}))

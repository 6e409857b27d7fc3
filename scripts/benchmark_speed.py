"""Time a classifier's training and prediction against two baselines. Unknown options go to `train`."""

import json
import os
import random
import statistics
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from tokenizers import Tokenizer

from indicator_bert import Example, read_examples
from indicator_bert.inference.loading import get_model_file, load_config
from indicator_bert.model.features import Featurizer
from processes import BATCH_SIZE, COMMAND, Usage, print_header, print_row, run_timed

SCRIPTS_DIRECTORY = Path(__file__).parent
# Every row costs Padded the same, so a few rows give its rate.
PADDED_ROWS = 64
SINGLE_ROWS = 48
# This runs in another process, because a child's peak memory starts from its parent's.
BF16_QUERY = """
import torch
from indicator_bert.model.hardware import has_fast_bf16
print(has_fast_bf16("cuda" if torch.cuda.is_available() else "cpu"))
"""


class Benchmark:
    """Measures each case once per round. The cases alternate, so that a slow period of the machine affects them all."""

    def __init__(self, args: Namespace, directory: Path) -> None:
        self.args, self.directory = args, directory
        self.examples = read_examples(args.file)
        random.Random(0).shuffle(self.examples)
        self.model = args.model or directory / "model"
        self.rates: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.megabytes: dict[tuple[str, str], float] = {}
        self._stock_options = ["--bf16"] if run_timed(sys.executable, "-c", BF16_QUERY).last_line == "True" else []

    def time_training(self, train_options: list[str]) -> None:
        """Time a run: its steps alone, and the whole command."""
        row_count, epoch_count, output_directory = self.args.train_rows, self.args.epochs, self.directory / "model"
        options = ["--train_file", self._write_rows(row_count), "--model_name_or_path", self.args.encoder]
        options += ["--output_dir", output_directory, f"--num_train_epochs={epoch_count}", "--save_strategy=no"]
        # The defaults for few rows would do less work than the baselines.
        layer_count = json.loads(get_model_file(self.args.encoder, "config.json").read_bytes())["num_hidden_layers"]
        options += [f"--encoder_layers={layer_count}", "--frozen_layers=0", "--label_name_rows=0"]
        options += [f"--per_device_train_batch_size={BATCH_SIZE}"]
        # With an empty cache, training includes tagging and tokenizing.
        with TemporaryDirectory() as os.environ["HF_DATASETS_CACHE"]:
            usage = run_timed(*COMMAND, "train", *options, "--overwrite_output_dir", *train_options)
        self._time_baselines("Training", "train", row_count, epoch_count)
        seconds = json.loads((output_directory / "train_results.json").read_text())["train_runtime"]
        self._record_rate("Training", "`train`, steps only", epoch_count * row_count, usage, seconds)
        self._record_rate("Training, whole command", "`train`", epoch_count * row_count, usage, usage.seconds)

    def time_prediction(self) -> None:
        """Time the pipeline and `predict`, for the checkpoint and its export."""
        row_count, models = self.args.predict_rows, {"": self.model}
        if not self.args.no_export:
            models[", export"] = self.directory / "export"
            if not models[", export"].exists():
                run_timed(*COMMAND, "export", self.model, models[", export"])
        self._time_baselines("Prediction", "predict", row_count)
        for suffix, model in models.items():
            usage = run_timed(*COMMAND, "predict", model, self._write_rows(row_count))
            self._record_rate("Prediction, whole command", f"`predict`{suffix}", row_count, usage, usage.seconds)
            self._time_pipeline("Prediction", f"`pipeline`{suffix}", "predict", model, row_count)
        self._time_baselines("One sentence", "single", SINGLE_ROWS)
        for suffix, model in models.items():
            self._time_pipeline("One sentence", f"`pipeline`{suffix}", "single", model, SINGLE_ROWS)

    def print_table(self) -> None:
        """Print each case's median rate, and the median and the range of its ratios to the same round's baselines."""
        print_header("Operation", "Implementation", "Rows a second", "× Padded", "× Stock", "Peak MB", label_count=2)
        operations = [operation for operation, _ in self.rates]
        for operation, name in sorted(self.rates, key=lambda key: operations.index(key[0])):
            rates = self.rates[operation, name]
            ratios = [_format_ratios(rates, self.rates.get((operation, other))) for other in ("Padded", "Stock")]
            megabytes = self.megabytes[operation, name]
            print_row(operation, name, f"{statistics.median(rates):,.1f}", *ratios, f"{megabytes:,.0f}")

    def _time_baselines(self, operation: str, case: str, row_count: int, epoch_count: int = 1) -> None:
        for name, count in (("Padded", min(row_count, self.args.padded_rows)), ("Stock", row_count)):
            if not count:
                continue
            options = [case, self.args.encoder, self._write_texts(count), f"--epochs={epoch_count}"]
            options += [f"--label_count={len(load_config(self.model).labels)}"]
            options += ["--padded"] if name == "Padded" else self._stock_options
            usage = run_timed(sys.executable, SCRIPTS_DIRECTORY / "baseline_worker.py", *options)
            self._record_rate(operation, name, epoch_count * count, usage, float(usage.last_line))
            if name == "Stock" and case != "single":
                self._record_rate(f"{operation}, whole command", name, epoch_count * count, usage, usage.seconds)

    def _time_pipeline(self, operation: str, name: str, case: str, model: Path, row_count: int) -> None:
        worker = SCRIPTS_DIRECTORY / "pipeline_worker.py"
        usage = run_timed(sys.executable, worker, case, model, self._write_rows(row_count))
        self._record_rate(operation, name, row_count, usage, float(usage.last_line))

    def _record_rate(self, operation: str, name: str, row_count: int, usage: Usage, seconds: float) -> None:
        print(f"{operation}, {name}: {seconds:.2f} s", file=sys.stderr)
        self.rates[operation, name].append(row_count / seconds)
        self.megabytes[operation, name] = usage.megabytes

    def _get_rows(self, row_count: int) -> list[Example]:
        return list(islice(cycle(self.examples), row_count))

    def _write_rows(self, row_count: int) -> Path:
        path = self.directory / "rows.jsonl"
        path.write_text("".join(json.dumps(row.to_dict()) + "\n" for row in self._get_rows(row_count)))
        return path

    def _write_texts(self, row_count: int) -> Path:
        """Write the text of each token sequence that the model reads, so that a baseline does no tagging."""
        tokenizer, path = Tokenizer.from_file(str(Path(self.model, "tokenizer.json"))), self.directory / "texts.json"
        features = Featurizer(load_config(self.model), tokenizer).encode(self._get_rows(row_count))
        sequences = [ids[1:-1] for ids in features.split_column("input_ids")]
        path.write_text(json.dumps([tokenizer.decode(ids, skip_special_tokens=False) for ids in sequences]))
        return path


def _format_ratios(rates: list[float], baseline_rates: list[float] | None) -> str:
    if baseline_rates is None:
        return ""
    ratios = [rate / baseline_rate for rate, baseline_rate in zip(rates, baseline_rates, strict=True)]
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if min(ratios) < max(ratios) else ""
    return f"{statistics.median(ratios):.2f}{spread}"


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("file", help="labelled rows, of which a seeded sample is taken")
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--model", help="a checkpoint to predict with; by default the one that is trained here")
    parser.add_argument("--train_rows", type=int, default=960, help="0 omits training, and needs --model")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--predict_rows", type=int, default=1000, help="0 omits prediction")
    parser.add_argument("--padded_rows", type=int, default=PADDED_ROWS, help="0 omits the Padded baseline")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--no_export", action="store_true")
    arguments, unknown_options = parser.parse_known_args()
    with TemporaryDirectory() as temporary_directory:
        benchmark = Benchmark(arguments, Path(temporary_directory))
        for _ in range(arguments.rounds):
            if arguments.train_rows:
                benchmark.time_training(unknown_options)
            if arguments.predict_rows:
                benchmark.time_prediction()
        benchmark.print_table()

"""One baseline of benchmark_speed.py: plain transformers, without this package. It prints the seconds last."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers

from processes import BATCH_SIZE, measure_seconds

PADDED_LENGTH = 128


def time_training(args: Namespace, model: Any, tokenizer: Any, texts: list[str]) -> float:
    """Time the steps of the stock `Trainer`, and save the model."""
    sequences = tokenizer(texts, truncation=True, max_length=PADDED_LENGTH)["input_ids"]
    rows = [{"input_ids": ids, "labels": index % args.label_count} for index, ids in enumerate(sequences)]
    collator = transformers.DataCollatorWithPadding(tokenizer, "max_length" if args.padded else True, PADDED_LENGTH)
    tuned_options = {"optim": "adamw_torch_fused", "train_sampling_strategy": "group_by_length"}
    options: dict[str, Any] = {"optim": "adamw_torch"} if args.padded else tuned_options
    options |= {"per_device_train_batch_size": BATCH_SIZE, "num_train_epochs": args.epochs, "save_strategy": "no"}
    with TemporaryDirectory() as directory:
        training_args = transformers.TrainingArguments(directory, bf16=args.bf16, **options)
        trainer = transformers.Trainer(model, training_args, collator, rows)
        seconds = measure_seconds(trainer.train)
        trainer.save_model()
        return seconds


def time_prediction(args: Namespace, model: Any, tokenizer: Any, texts: list[str]) -> float:
    """Time the stock pipeline on texts in order of length, or the bare model on padded batches."""
    batch_size, device = 1 if args.case == "single" else BATCH_SIZE, "cuda" if torch.cuda.is_available() else "cpu"
    model.to(device, torch.bfloat16 if args.bf16 else torch.float32).eval()
    if args.padded:
        options = {"padding": "max_length", "truncation": True, "max_length": PADDED_LENGTH, "return_tensors": "pt"}
        starts = range(0, len(texts), batch_size)
        batches = [tokenizer(texts[start : start + batch_size], **options) for start in starts]
        with torch.inference_mode():
            model(**tokenizer(texts[:1], **options).to(device))
            return measure_seconds(lambda: [model(**batch.to(device)).logits.cpu() for batch in batches])
    classify = transformers.pipeline("text-classification", model, tokenizer=tokenizer, device=device)
    lengths = dict(zip(texts, map(len, tokenizer(texts)["input_ids"]), strict=True))
    texts = sorted(texts, key=lengths.__getitem__)
    classify(texts[:2])
    return measure_seconds(lambda: classify(texts, batch_size=batch_size))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=("train", "predict", "single"))
    parser.add_argument("encoder")
    parser.add_argument("texts_file", type=Path, help="a JSON list of texts")
    parser.add_argument("--label_count", type=int, required=True)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--padded", action="store_true")
    parser.add_argument("--bf16", action="store_true")
    arguments = parser.parse_args()
    # The baselines gain from this too: cuDNN's attention builds a plan for each shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    model_class = transformers.AutoModelForSequenceClassification
    elapsed_seconds = (time_training if arguments.case == "train" else time_prediction)(
        arguments,
        model_class.from_pretrained(arguments.encoder, num_labels=arguments.label_count, dtype=torch.float32),
        transformers.AutoTokenizer.from_pretrained(arguments.encoder),
        json.loads(arguments.texts_file.read_bytes()),
    )
    print(f"\n{elapsed_seconds}")

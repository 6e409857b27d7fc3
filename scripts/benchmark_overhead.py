"""Compare a classifier's pipeline, with constant logits in place of its network, with the bare tokenizer."""

import os
from argparse import ArgumentParser
from dataclasses import replace
from functools import partial

import numpy as np

from indicator_bert import load_pipeline, read_examples
from indicator_bert.model.markup import write_markup
from processes import measure_seconds, print_header, print_row

ROUND_COUNT = 5

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a classification checkpoint")
    parser.add_argument("file", help="tagged sentences")
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    classify, texts = load_pipeline(args.model, "cpu"), list(map(write_markup, read_examples(args.file)))
    label_count = len(classify.predictor.config.labels)
    classify.predictor = replace(
        classify.predictor,
        run=lambda batches: [{"logits": np.zeros((len(batch["input_ids"]), label_count))} for batch in batches],
        run_fp32=None,
    )
    classify(texts[:2])
    tokenizer = classify.tokenizer.backend_tokenizer
    tokenizer.no_padding()
    sentences = [example.text for example in read_examples(args.file)]
    # Each round has other rows, so that no cache has seen them. Alternating spreads drift over both sides.
    rounds = [
        (
            measure_seconds(partial(tokenizer.encode_batch, sentences[index::ROUND_COUNT])),
            measure_seconds(partial(classify, texts[index::ROUND_COUNT])),
        )
        for index in range(ROUND_COUNT)
    ]
    tokenizer_rate, pipeline_rate = (len(texts) / sum(seconds) for seconds in zip(*rounds, strict=True))
    print_header("Tokenizer, rows a second", "Pipeline, rows a second", "Ratio", label_count=0)
    print_row(f"{tokenizer_rate:,.0f}", f"{pipeline_rate:,.0f}", f"{pipeline_rate / tokenizer_rate:.2f}")

"""Time this package's pipeline for benchmark_speed.py, and print the seconds: pipeline_worker.py CASE MODEL FILE."""

import sys

from indicator_bert import load_pipeline, read_examples
from indicator_bert.model.markup import write_markup
from processes import measure_seconds

if __name__ == "__main__":
    case, model_directory, data_file = sys.argv[1:]
    classify, texts = load_pipeline(model_directory), list(map(write_markup, read_examples(data_file)))
    classify(texts[:2])
    print(measure_seconds(lambda: list(map(classify, texts)) if case == "single" else classify(texts)))

"""Print the word F1 of a model's learned indicators against the rules that it was trained on."""

from argparse import ArgumentParser

from indicator_bert import load_pipeline, read_examples
from indicator_bert.model.indicators import find_indicator
from indicator_bert.model.parsers import load_parser

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a checkpoint or an export")
    parser.add_argument("file")
    args = parser.parse_args()
    predictor, examples = load_pipeline(args.model).predictor, read_examples(args.file)
    config = predictor.config
    if config.indicator != "learned" or config.parser is None:
        parser.error(f"{args.model} has no learned indicators")
    parses = load_parser(config.parser, config.language, config.parser_model)([example.text for example in examples])
    shared_count = total_count = 0
    for prediction, words in zip(predictor(examples), parses, strict=True):
        expected_spans = {
            (word.start, word.end) for word in find_indicator(prediction.example, words, config.dependency_path)
        }
        shared_count += len(expected_spans.intersection(prediction.indicator_spans))
        total_count += len(expected_spans) + len(prediction.indicator_spans)
    print(f"Word F1: {200 * shared_count / max(total_count, 1):.2f}")

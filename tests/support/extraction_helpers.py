"""Saved tiny classifiers with known predictions, and helpers for the results of extraction."""

import json

import torch

from support.tiny_models import create_model

TEXT = "  Nothing.\r\n\r\nThe cook put rice into the pot. The fire was caused by fuel."
RUST = {"text": "Rust ate the gate near the barn.", "entities": [(0, 4, "cause"), (13, 17, "THING"), (27, 31, "PLACE")]}


def save_classifier(encoder, directory, labels, label_biases=None, **config_values):
    """Save an untrained classifier. `label_biases`, in the order of `labels`, decide its predictions."""
    model = create_model(encoder, labels, **config_values)
    if label_biases:
        biases = dict(zip(labels, label_biases, strict=True))
        # The input still changes the scores, but not the label.
        model.head.classifier.weight.data *= 0.02
        model.head.classifier.bias.data = torch.tensor([float(biases[label]) for label in model.config.labels])
    model.save_pretrained(directory)
    model.load_tokenizer().save_pretrained(directory)
    return directory


def get_pair_texts(relations):
    return [f"{relation['head']['text']} {relation['tail']['text']}" for relation in relations]


def parse_output(result):
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]

"""Tiny encoders and tokenizers of the real architectures, and a few sentences to run them on."""

import random
import re
import string
from collections import Counter
from functools import cache
from importlib.resources import files

import torch
import transformers

from indicator_bert import (
    Document,
    IndicatorBertForRelationClassification,
    IndicatorBertForRelationExtraction,
    Relation,
    Span,
    read_examples,
)

SAMPLE = files("indicator_bert.data") / "sample"
FIRE = "The <e1>fire</e1> was caused by <e2>fuel</e2>."
SENTENCES = [
    FIRE,
    "A <e1>potter</e1> from the old town shaped the clay slowly with a wooden <e2>rib</e2> and a sponge.",
    "<e2>Rain</e2> brought <e1>floods</e1>",
    "The <e1>lid</e1> of the <e2>jar</e2> is stuck.",
]
LABELS = ["Cause-Effect(e1,e2)", "Cause-Effect(e2,e1)", "Component-Whole(e1,e2)", "Other"]

_SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
_NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
ARCHITECTURES = {
    "bert": ("BertTokenizer", _SIZES | _NO_DROPOUT),
    "roberta": ("RobertaTokenizer", _SIZES | {"type_vocab_size": 1, "max_position_embeddings": 514}),
    "xlm-roberta": ("XLMRobertaTokenizer", _SIZES | {"type_vocab_size": 1, "max_position_embeddings": 514}),
    "distilbert": ("BertTokenizer", {"dim": 16, "n_layers": 2, "n_heads": 2, "hidden_dim": 32}),
    "modernbert": ("RobertaTokenizer", _SIZES),
    "deberta-v2": ("XLMRobertaTokenizer", _SIZES | {"relative_attention": True}),
}


def read_sample(split="train"):
    return read_examples(str(SAMPLE / f"{split}.tsv"))


@cache
def _train_tokenizer(name):
    texts = [example.text for example in read_sample()] + [
        "@ # $ * < > [ ] / 0123456789 SEP کتاب علی در کیف بود ي ك"
    ] * 5
    if name == "BertTokenizer":
        # The WordPiece trainer breaks ties at random, which would make the tests' trained models differ between runs.
        # Rare words are split into pieces, so that training sees the pieces that unknown words consist of.
        word_counts = Counter(re.findall(r"\w+|\S", " ".join(texts).lower()))
        characters = sorted({*"".join(word_counts), *string.ascii_lowercase})
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{item}" for item in characters)]
        tokens += [word for word, count in sorted(word_counts.items()) if len(word) > 1 and count > 1]
        return transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})
    return getattr(transformers, name)().train_new_from_iterator(texts, vocab_size=1500, show_progress=False)


def save_encoder(architecture, directory, **config_values):
    tokenizer_name, sizes = ARCHITECTURES[architecture]
    tokenizer = _train_tokenizer(tokenizer_name)
    special = {"pad_token_id": tokenizer.pad_token_id, "vocab_size": len(tokenizer)}
    if architecture == "modernbert":
        special |= dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 0)
    # Large weights make a leak through attention detectable.
    config = transformers.AutoConfig.for_model(architecture, initializer_range=0.2, **sizes | config_values, **special)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


def create_model(encoder, labels=LABELS, **config_values):
    torch.manual_seed(0)
    model = IndicatorBertForRelationClassification.from_encoder(encoder, labels, **config_values).eval()
    if model.config.syntax_embedding:
        # They start at zero, where a wrong tag would have no effect.
        for table in (model.syntax_pos, model.syntax_dependency):
            torch.nn.init.normal_(table.weight[1:], std=0.02)
    return model


def create_documents(count, seed=0):
    """Documents in which a CAUSE `damages` or `feeds` a THING; `Then it` refers to the previous sentence's CAUSE."""
    generator, documents = random.Random(seed), []
    for index in range(count):
        text, entities, relations = "", [], []
        for sentence_index in range(generator.randint(1, 4)):
            if sentence_index and len(entities) == 2 * sentence_index and generator.random() < 0.4:
                text += "Then it"
            else:
                name = generator.choice(["fire", "water", "smoke", "rain"])
                entities.append(cause := Span(len(text) + 4, len(text) + 4 + len(name), "CAUSE"))
                text += f"The {name}"
            verb, label = generator.choice([("fell into", "feeds"), ("caused", "damages")])
            text += f" {verb} the "
            name = generator.choice(["box", "jar", "bottle", "old bottle"])
            entities.append(Span(len(text), len(text) + len(name), "THING"))
            relations.append(Relation(cause, entities[-1], label))
            text += f"{name}. "
        documents.append(Document(str(index + 1), text.rstrip(), entities, relations))
    return documents


def create_extraction_model(encoder, documents=None, **config_values):
    """An untrained extraction model whose random weights accept about half of all spans and pairs."""
    torch.manual_seed(0)
    model = IndicatorBertForRelationExtraction.from_encoder(encoder, documents or create_documents(20), **config_values)
    torch.nn.init.normal_(model.entity_embeddings.table.weight, std=0.2)
    torch.nn.init.normal_(model.shape_embeddings.weight, std=0.02)
    for head in (model.span_head, model.head):
        torch.nn.init.normal_(head.classifier.weight, std=0.3)
        torch.nn.init.zeros_(head.classifier.bias)
    return model.eval()


@torch.no_grad()
def compute_logits(model, inputs):
    return model(**model.featurize(inputs, model.load_tokenizer())).logits


def get_mentions(example):
    return tuple(example.text[span.start : span.end] for span in (example.head, example.tail))

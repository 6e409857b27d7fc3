"""GLiNER's joint entity and relation model, from a plain encoder. See peer_worker.py."""

import json
import math
from pathlib import Path

from gliner import GLiNER

from peer_worker import Predict, Record, Triple, run_worker

BATCH_SIZE = 8
PREDICTION_BATCH_SIZE = 32


def convert_document(document: Record, schema: dict[str, list[str]]) -> Record:
    """Return a training record. The text must be tokens joined by spaces, as CoNLL04's is."""
    text = document["text"]
    entities = [
        [text.count(" ", 0, entity["start"]), text.count(" ", 0, entity["end"]), entity["type"]]
        for entity in document["entities"]
    ]
    relations = [[relation["head"], relation["tail"], relation["label"]] for relation in document["relations"]]
    return {"tokenized_text": text.split(" "), "ner": entities, "relations": relations, **schema}


def train_model(directory: Path, documents: list[Record], encoder: str, epoch_count: int) -> None:
    """Train with the library's defaults, a higher rate for the new layers, and no label augmentation."""
    schema = {
        "ner_labels": sorted({entity["type"] for document in documents for entity in document["entities"]}),
        "rel_labels": sorted({relation["label"] for document in documents for relation in document["relations"]}),
    }
    # The augmentation drops labels at random, which serves unseen schemas and not a fixed one.
    model = GLiNER.from_config({"model_name": encoder, "relations_layer": "none", "augment_data_prob": 0.0})
    model.train_model(
        [convert_document(document, schema) for document in documents],
        None,
        output_dir=directory,
        per_device_train_batch_size=BATCH_SIZE,
        max_steps=epoch_count * math.ceil(len(documents) / BATCH_SIZE),
        others_lr=5e-4,
        save_strategy="no",
        dataloader_num_workers=0,
        use_cpu=True,
    )
    model.save_pretrained(directory)
    (directory / "schema.json").write_text(json.dumps(schema))


def load_model(directory: Path) -> Predict:
    """Return the function that extracts from raw text."""
    model, schema = GLiNER.from_pretrained(directory), json.loads((directory / "schema.json").read_text())

    def predict(documents: list[Record]) -> list[list[Triple]]:
        # Sorting by length minimizes padding.
        texts = sorted({document["text"] for document in documents}, key=len)
        _, relations = model.inference(
            texts, schema["ner_labels"], schema["rel_labels"], batch_size=PREDICTION_BATCH_SIZE
        )
        relations_by_text = dict(zip(texts, relations, strict=True))
        return [list(map(convert_relation, relations_by_text[document["text"]])) for document in documents]

    return predict


def convert_relation(relation: Record) -> Triple:
    """Return the triple of one of GLiNER's relations."""
    head, tail = ((relation[role]["start"], relation[role]["end"], relation[role]["type"]) for role in ("head", "tail"))
    return head, tail, relation["relation"]


if __name__ == "__main__":
    run_worker(train_model, load_model)

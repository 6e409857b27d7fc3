"""This package's models, timed as the peers are. See peer_worker.py. The directory's name is the task."""

from pathlib import Path

import indicator_bert
from indicator_bert.model.documents import as_documents
from indicator_bert.model.extractions import merge_extractions
from peer_worker import Predict, Record, Triple, run_worker


def train_model(directory: Path, documents: list[Record], encoder: str, epoch_count: int) -> None:
    """Train the recipe `small`."""
    options: Record = {"model_name_or_path": encoder, "num_train_epochs": epoch_count, "save_strategy": "no"}
    indicator_bert.train_model(documents, directory, recipe="small", task=directory.name, **options)


def load_model(directory: Path) -> Predict:
    """Return the function that extracts from each document's text, and from its entities if it has them."""
    extractor = indicator_bert.Extractor(directory)

    def predict(documents: list[Record]) -> list[list[Triple]]:
        return [
            [(relation.head, relation.tail, relation.label) for relation in extraction.relations]
            for extraction in merge_extractions(extractor.extract_documents(as_documents(documents)))
        ]

    return predict


if __name__ == "__main__":
    run_worker(train_model, load_model)

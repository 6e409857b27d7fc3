"""Flair's relation classifier, which reads each pair of given entities. See peer_worker.py."""

from pathlib import Path

from flair.data import Corpus, Relation, Sentence, Span
from flair.embeddings import TransformerDocumentEmbeddings
from flair.models import RelationClassifier
from flair.trainers import ModelTrainer

from peer_worker import Predict, Record, Triple, run_worker


def convert_document(document: Record, with_relations: bool) -> Sentence:
    """Return the sentence with its entities. The text must be tokens joined by spaces, as CoNLL04's is."""
    text = document["text"]
    sentence = Sentence(text.split(" "))
    spans = [
        sentence[text.count(" ", 0, entity["start"]) : text.count(" ", 0, entity["end"]) + 1]
        for entity in document["entities"]
    ]
    for span, entity in zip(spans, document["entities"], strict=True):
        span.add_label("ner", entity["type"])
    for relation in document["relations"] if with_relations else ():
        Relation(spans[relation["head"]], spans[relation["tail"]]).add_label("relation", relation["label"])
    return sentence


def train_model(directory: Path, documents: list[Record], encoder: str, epoch_count: int) -> None:
    """Fine-tune with the library's defaults, on the pairs of entity types that have a relation in training."""
    corpus = Corpus([convert_document(document, True) for document in documents], sample_missing_splits=False)
    type_pairs = {
        tuple(document["entities"][relation[role]]["type"] for role in ("head", "tail"))
        for document in documents
        for relation in document["relations"]
    }
    model = RelationClassifier(
        TransformerDocumentEmbeddings(encoder), corpus.make_label_dictionary("relation"), "relation", "ner", type_pairs
    )
    pairs = Corpus(model.transform_dataset(corpus.train), sample_missing_splits=False)
    ModelTrainer(model, pairs).fine_tune(directory, max_epochs=epoch_count)


def load_model(directory: Path) -> Predict:
    """Return the function that classifies the pairs of each document's entities."""
    model = RelationClassifier.load(directory / "final-model.pt")

    def predict(documents: list[Record]) -> list[list[Triple]]:
        sentences = [convert_document(document, False) for document in documents]
        model.predict(sentences)
        return [
            [
                (convert_span(relation.first), convert_span(relation.second), label)
                for relation in sentence.get_relations("relation")
                if (label := relation.get_label("relation").value) != model.zero_tag_value
            ]
            for sentence in sentences
        ]

    return predict


def convert_span(span: Span) -> tuple[int, int, str]:
    """Return the offsets and the type of an entity."""
    return span.start_position, span.end_position, span.get_label("ner").value


if __name__ == "__main__":
    run_worker(train_model, load_model)

from dataclasses import replace

from indicator_bert import load_pipeline
from indicator_bert.evaluation.document_scorer import DocumentResults
from indicator_bert.evaluation.thresholds import fit_thresholds, predict_documents
from support.tiny_models import create_documents

DOCUMENTS = create_documents(45, seed=5)


def score_documents(predictor):
    extractions = [predict_documents(predictor, DOCUMENTS, use_gold_entities) for use_gold_entities in (False, True)]
    return DocumentResults(DOCUMENTS, *extractions).summarize()


def load_biased_predictor(directory):
    """Every relation logit is lowered so far that no relation passes the threshold of zero."""
    predictor = load_pipeline(directory).predictor

    def run_biased(batches):
        return [
            outputs | {"logits": outputs["logits"].clip(max=2) - 2.2}
            for outputs in predictor.run_relation_pass(batches)
        ]

    return replace(predictor, run_relation_pass=run_biased)


def test_fitting_undoes_a_bias(extraction_model):
    predictor = load_biased_predictor(extraction_model)
    assert score_documents(predictor)["relation_f1"] == 0
    fit_thresholds(predictor, DOCUMENTS)
    scores = score_documents(predictor)
    assert scores["relation_f1"] > 0.8
    assert scores["relation_f1_gold_entities"] > 0.8


def test_a_small_validation_set_leaves_the_thresholds_at_zero(extraction_model):
    predictor = load_biased_predictor(extraction_model)
    fit_thresholds(predictor, DOCUMENTS[:5])
    assert predictor.config.relation_threshold == predictor.config.given_entity_relation_threshold == 0

from math import exp, log

import pytest
import torch

from indicator_bert.model.losses import compute_pairwise_loss, compute_ranking_loss

OTHER = 2
LOGITS = torch.tensor([[0.1, 0.2, 0.6, 0.1]]).log()


def softplus(value):
    return log(1 + exp(value))


@pytest.mark.parametrize(
    ("gold", "negative", "expected"),
    [
        (0, OTHER, -log(0.1) - 5 * log(1 - 0.2)),
        (1, OTHER, -log(0.2) - 5 * log(1 - 0.1)),
        (OTHER, OTHER, -5 * log(1 - 0.2)),
        (0, None, -log(0.1) - 5 * log(1 - 0.6)),
    ],
)
def test_ranking_loss_matches_its_formula(gold, negative, expected):
    assert compute_ranking_loss(LOGITS, torch.tensor([gold]), negative).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("gold", "expected"),
    [(0, softplus(2 * (1.75 - 0.5)) + softplus(2 * (0.25 - 1))), (OTHER, softplus(2 * (0.25 + 0.5)))],
)
def test_pairwise_loss_matches_its_formula(gold, expected):
    logits = torch.tensor([[0.5, -1.0, 0.0, -3.0]])
    assert compute_pairwise_loss(logits, torch.tensor([gold]), OTHER).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("loss", [compute_ranking_loss, compute_pairwise_loss])
def test_both_terms_have_a_gradient(loss):
    logits = torch.tensor([[0.0, 1.0, 0.0, 0.99]] * 2, requires_grad=True)
    loss(logits, torch.tensor([0, OTHER]), OTHER).sum().backward()
    relation, negative = logits.grad
    assert relation[0] < 0 and relation[1] > relation[3] + 0.5
    assert negative[1] > 0.5


def test_ranking_loss_is_finite_for_a_confident_error():
    logits = torch.tensor([[0.0, 200.0, 0.0]], requires_grad=True)
    loss = compute_ranking_loss(logits, torch.tensor([0]), OTHER)
    loss.backward()
    assert loss.item() == pytest.approx(200 + 5 * (200 - log(2))) and logits.grad.isfinite().all()


def test_a_single_relation_has_no_hard_negative():
    logits = torch.tensor([[0.8, 0.2]]).log()
    assert compute_ranking_loss(logits, torch.tensor([0]), 1).item() == pytest.approx(-log(0.8))

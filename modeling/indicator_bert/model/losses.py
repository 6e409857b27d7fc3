"""The losses: pure functions from logits and targets to one value per row.

`negative_id` is the id of the label that means "no relation", or None.
"""

import math

import torch
from torch.nn import functional

HARD_NEGATIVE_WEIGHT = 5.0
PAIRWISE_SCALE = 2.0
POSITIVE_MARGIN = 1.75
NEGATIVE_MARGIN = 0.25
DISTILLATION_TEMPERATURE = 2.0
INDICATOR_WEIGHT = 0.2
# The few-shot loss raises the negative label's prior to this, since a few rows cover little of so varied a class.
MIN_NEGATIVE_PRIOR = 0.3
# A multi-label classifier trains with logits lowered by this, since F1 is best at a probability below one half.
MULTI_LABEL_OFFSET = 0.5


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor, negative_id: int | None) -> torch.Tensor:
    """Return `-log p(gold)`."""
    return functional.cross_entropy(logits, labels, reduction="none")


def compute_ranking_loss(logits: torch.Tensor, labels: torch.Tensor, negative_id: int | None) -> torch.Tensor:
    """Return Tao et al.'s loss: `-log p(gold)` for a relation, plus `-5 log(1 - p(hardest negative))` on every row."""
    hardest_negative, has_negative = _find_hardest_negative(logits, labels, negative_id)
    # The direct form of log(1 - p) is infinite once p rounds to 1.
    log_complement = logits.scatter(1, hardest_negative, -torch.inf).logsumexp(dim=1) - logits.logsumexp(dim=1)
    positive_term = cross_entropy(logits, labels, negative_id) * _is_relation(labels, negative_id)
    return positive_term - HARD_NEGATIVE_WEIGHT * log_complement * has_negative


def compute_pairwise_loss(logits: torch.Tensor, labels: torch.Tensor, negative_id: int | None) -> torch.Tensor:
    """Return Jafari et al.'s loss: one margin for the gold relation's logit, and one for the hardest negative's."""
    hardest_negative, has_negative = _find_hardest_negative(logits, labels, negative_id)
    positive_term = functional.softplus(PAIRWISE_SCALE * (POSITIVE_MARGIN - logits.gather(1, labels[:, None])[:, 0]))
    negative_term = functional.softplus(PAIRWISE_SCALE * (NEGATIVE_MARGIN + logits.gather(1, hardest_negative)[:, 0]))
    return positive_term * _is_relation(labels, negative_id) + negative_term * has_negative


def compute_negative_offset(negative_share: float | None) -> float:
    """Return the log-odds from `negative_share` up to `MIN_NEGATIVE_PRIOR`, or 0 if the share is not below it."""
    if not negative_share or negative_share >= MIN_NEGATIVE_PRIOR:
        return 0.0
    return math.log(MIN_NEGATIVE_PRIOR / (1 - MIN_NEGATIVE_PRIOR) * (1 - negative_share) / negative_share)


def compute_multi_label_loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Return `log(1 + Σ exp(s_wrong)) + Σ log(1 + exp(-s_right))` over the last axis, for boolean `targets`.

    The decision threshold is zero, so any number of labels can hold. Each right label has a term of its own: with one
    shared term, the labels of a pair that has several are learnt more slowly.
    """
    wrong = functional.pad(logits.masked_fill(targets, -torch.inf), (0, 1))
    return wrong.logsumexp(dim=-1) + (functional.softplus(-logits) * targets).sum(dim=-1)


def compute_distillation_loss(logits: torch.Tensor, teacher_probabilities: torch.Tensor) -> torch.Tensor:
    """Return the KL divergence from the teachers' softened probabilities, scaled to keep the gradient's size."""
    log_probabilities = (logits / DISTILLATION_TEMPERATURE).log_softmax(dim=1)
    divergence = functional.kl_div(log_probabilities, teacher_probabilities, reduction="none").sum(dim=1)
    return divergence * DISTILLATION_TEMPERATURE**2


def compute_indicator_loss(logits: torch.Tensor, labels: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Return the weighted binary cross-entropy, summed over the tokens in `mask`."""
    losses = functional.binary_cross_entropy_with_logits(logits, labels.to(logits.dtype), reduction="none")
    return INDICATOR_WEIGHT * (losses * mask).sum(dim=-1)


def choose_loss(negative_share: float) -> str:
    """Return `ranking` for a small negative class, for which it is designed, and `cross-entropy` otherwise."""
    return "ranking" if 0 < negative_share <= 0.5 else "cross-entropy"


LOSSES = {"ranking": compute_ranking_loss, "pairwise": compute_pairwise_loss, "cross-entropy": cross_entropy}


def _is_relation(labels: torch.Tensor, negative_id: int | None) -> torch.Tensor:
    return labels != (-1 if negative_id is None else negative_id)


def _find_hardest_negative(
    logits: torch.Tensor, labels: torch.Tensor, negative_id: int | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each row's highest-scoring wrong relation, and whether it has one."""
    label_ids = torch.arange(logits.shape[1], device=logits.device)
    candidates = (label_ids != labels[:, None]) & _is_relation(label_ids, negative_id)
    return logits.masked_fill(~candidates, -torch.inf).argmax(dim=1, keepdim=True), candidates.any(dim=1)

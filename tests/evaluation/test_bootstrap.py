import numpy as np
import pytest

from indicator_bert.evaluation.bootstrap import compute_intervals
from indicator_bert.evaluation.scorer import HEADLINE_METRICS, compute_scores

ROW_COUNT = 300
TRIAL_COUNT = 400


def measure_coverage(frequencies, skill, rows_per_group=1, trial_count=TRIAL_COUNT):
    """A simulated model gives the reference label with probability `skill`, and else draws a label at random."""
    prior = np.array(frequencies) / np.sum(frequencies)
    labels = np.array(["Other", *(f"relation {index}" for index in range(1, len(prior)))])
    joint = prior[:, None] * (skill * np.eye(len(prior)) + (1 - skill) * prior)
    correct, totals = joint.diagonal()[1:], (joint.sum(axis=0) + joint.sum(axis=1))[1:]
    true_scores = {
        "macro_f1": (2 * correct / totals).mean(),
        "micro_f1": 2 * correct.sum() / totals.sum(),
        "accuracy": joint.trace(),
    }
    generator, hits = np.random.default_rng(0), dict.fromkeys(true_scores, 0)
    groups = np.arange(ROW_COUNT) // rows_per_group
    for _ in range(trial_count):
        # The rows of a group are copies, which is the strongest possible dependence.
        references, predictions = np.divmod(
            generator.choice(joint.size, ROW_COUNT, p=joint.ravel())[groups], len(prior)
        )
        scores = compute_scores(labels[predictions].tolist(), labels[references].tolist(), groups=groups.tolist())
        for name, (lower, upper) in scores.intervals.items():
            hits[name] += lower <= true_scores[name] <= upper
    return {name: count / trial_count for name, count in hits.items()}


@pytest.mark.parametrize(
    ("frequencies", "skill", "rows_per_group"),
    [
        pytest.param([17, 12, 11, 7, 11, 9, 6, 9, 10, 8], 0.8, 1, id="balanced"),
        pytest.param([70, 12, 8, 5, 3, 2], 0.85, 1, id="mostly-negative"),
        pytest.param([1, 1, 1, 1], 0.7, 5, id="documents"),
    ],
)
def test_intervals_cover_the_true_score_at_300_rows(frequencies, skill, rows_per_group):
    coverage = measure_coverage(frequencies, skill, rows_per_group)
    assert coverage == dict.fromkeys(HEADLINE_METRICS, pytest.approx(0.95, abs=0.03))


def test_the_interval_of_a_proportion_matches_wilsons():
    groups = [{0: 1, 1: 1}] * 80 + [{0: 1}] * 20
    intervals = compute_intervals(groups, 2, lambda totals: {"share": totals[:, 1] / totals[:, 0]})
    assert intervals["share"] == pytest.approx((0.711, 0.867), abs=0.006)


def test_a_perfect_score_on_few_rows_has_a_wide_interval():
    labels = ["a", "b"] * 8
    assert compute_scores(labels, labels).intervals["accuracy"] == pytest.approx((0.806, 1), abs=0.001)


def test_intervals_do_not_depend_on_row_order():
    predictions, references = list("aabbcabcca"), list("abbbcaacca")
    reversed_scores = compute_scores(predictions[::-1], references[::-1])
    assert compute_scores(predictions, references).intervals == reversed_scores.intervals

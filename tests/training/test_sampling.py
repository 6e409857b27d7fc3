from dataclasses import replace

import numpy as np
import pytest

from indicator_bert.training.sampling import EpochSampler, compute_balancing_weights
from support.tiny_models import read_sample
from support.trainers import EXAMPLES, LABELS


def sample_balanced_epoch(labels, negative_id=None, seed=1):
    return list(EpochSampler([9] * len(labels), 8, seed, compute_balancing_weights(labels, negative_id)))


def test_epoch_has_each_row_once_in_a_repeatable_order():
    sampler = EpochSampler(np.random.default_rng(0).integers(5, 99, 1003), batch_size=8, seed=1)
    first_order = list(sampler)
    assert sorted(first_order) == list(range(1003))
    assert list(sampler) == first_order
    assert np.ptp(sampler.lengths[first_order[:1000]].reshape(-1, 8), axis=1).mean() < 10
    sampler.set_epoch(1)
    assert list(sampler) != first_order


def test_balancing_equalizes_classes_and_bounds_a_single_row():
    labels = np.array([0] * 4000 + [1] * 1500 + [2])
    common_count, rare_count, single_count = np.bincount(labels[sample_balanced_epoch(labels)], minlength=3)
    assert rare_count == pytest.approx(common_count, rel=0.05)
    assert 0 < single_count <= 3


@pytest.mark.parametrize("seed", range(20))
def test_balancing_samples_each_row_as_often_as_its_weight(seed):
    generator = np.random.default_rng(seed)
    labels = generator.choice(5, generator.integers(1, 300), p=generator.dirichlet([0.5] * 5))
    counts = np.bincount(sample_balanced_epoch(labels, negative_id=0, seed=seed), minlength=len(labels))
    assert counts.sum() == len(labels)
    assert (counts[labels == 0] == 1).all()
    assert (abs(counts - compute_balancing_weights(labels, 0)) < 1).all()


def test_balancing_trainer_oversamples_a_rare_label_and_keeps_the_negative_rows(create_trainer):
    common_rows = [replace(example, label=LABELS[0]) for example in read_sample()[1::12]]
    rare_rows = [replace(example, label=LABELS[-20]) for example in EXAMPLES[:20]]
    negative_rows = [replace(example, label="Other") for example in read_sample()[2::6]]
    trainer = create_trainer(trainer={"train_dataset": common_rows + rare_rows + negative_rows}, balance_classes=True)
    counts = np.bincount(np.concatenate([batch["labels"] for batch in trainer.get_train_dataloader()]))
    assert counts[trainer.model.config.negative_id] == len(negative_rows)
    assert counts[trainer.model.config.label2id[LABELS[-20]]] == pytest.approx(30, abs=5)

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from transformers import TrainingArguments

from indicator_bert import InputError, RelationTrainer, load_pipeline
from indicator_bert.model.losses import LOSSES
from indicator_bert.training import arguments
from indicator_bert.training.collator import RelationDataCollator
from support.tiny_models import compute_logits, create_model, read_sample
from support.trainers import EXAMPLES, LABELS, VALIDATION_EXAMPLES, create_arguments

# Unlike Adam, plain SGD shows a gradient of the wrong size.
PLAIN_SGD = {"optim": "sgd", "max_grad_norm": 0, "weight_decay": 0, "warmup_steps": 0}


def train_and_compute_logits(trainer):
    trainer.train()
    return compute_logits(trainer.model.eval(), EXAMPLES[:8])


def swap_entities(example):
    return replace(example, head=example.tail, tail=example.head)


def test_accumulation_matches_one_large_batch_when_the_last_is_short(create_trainer):
    options = PLAIN_SGD | {"learning_rate": 0.02, "num_train_epochs": 2, "head_l2": 0.01}
    expected = train_and_compute_logits(create_trainer(per_device_train_batch_size=16, **options))
    accumulating_trainer = create_trainer(per_device_train_batch_size=4, gradient_accumulation_steps=4, **options)
    assert not torch.allclose(expected, compute_logits(accumulating_trainer.model, EXAMPLES[:8]), atol=0.05)
    torch.testing.assert_close(train_and_compute_logits(accumulating_trainer), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("loss", LOSSES)
def test_one_step_descends_the_configured_loss_plus_the_l2_penalty(create_trainer, loss):
    options = PLAIN_SGD | {"max_steps": 1, "learning_rate": 0.1, "per_device_train_batch_size": len(EXAMPLES)}
    trainer = create_trainer({"loss": loss}, head_l2=0.5, **options)
    model, weight = trainer.model, trainer.model.head.classifier.weight
    label_ids = torch.tensor([model.config.label2id[label] for label in LABELS])
    outputs = model(**model.featurize(EXAMPLES, trainer.processing_class))
    expected_loss = (
        LOSSES[loss](outputs.logits, label_ids, model.config.negative_id).mean() + 0.5 * weight.square().sum()
    )
    expected_weight = (weight - 0.1 * torch.autograd.grad(expected_loss, weight)[0]).detach()
    assert trainer.train().training_loss == pytest.approx(expected_loss.item(), rel=1e-4)
    torch.testing.assert_close(weight.detach(), expected_weight, atol=1e-5, rtol=0)


def test_loss_is_not_multiplied_by_the_gpu_count_of_one_process(create_trainer):
    class TwoReplicas(torch.nn.Module):
        def forward(self, **batch):
            halves = ({name: values.chunk(2)[index] for name, values in batch.items()} for index in range(2))
            outputs = [trainer.model(**half) for half in halves]
            return {name: torch.stack([output[name] for output in outputs]) for name in outputs[0]}

    trainer = create_trainer()
    [batch], row_count = trainer.get_batch_samples(iter(trainer.get_train_dataloader()), 1, trainer.args.device)
    expected = trainer.model(**batch).loss.item()
    trainer.args._n_gpu, trainer.current_gradient_accumulation_steps = 2, 1
    assert trainer.training_step(TwoReplicas(), batch, row_count).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("negative_count", "loss"), [(0, "cross-entropy"), (2, "ranking"), (8, "cross-entropy")])
def test_default_loss_depends_on_the_negative_share(create_trainer, negative_count, loss):
    rows = [replace(example, label="Other") for example in EXAMPLES[:negative_count]] + EXAMPLES[negative_count:10]
    assert create_trainer(trainer={"train_dataset": rows}).model.config.loss == loss


def test_entity_types_of_the_training_rows_are_stored(create_trainer):
    rows = [replace(row, head=row.head._replace(type="A"), tail=row.tail._replace(type="B")) for row in EXAMPLES]
    assert create_trainer(trainer={"train_dataset": rows}).model.config.type_pairs == [["A", "B"]]
    with pytest.raises(InputError, match="Give every entity a type"):
        create_trainer(trainer={"train_dataset": rows + EXAMPLES})


@pytest.mark.parametrize("has_bf16", [False, True])
def test_plain_arguments_get_bf16_and_grouping_by_length(encoder, tmp_path, monkeypatch, has_bf16):
    monkeypatch.setattr(arguments, "has_fast_bf16", lambda device: has_bf16)
    args = TrainingArguments(str(tmp_path), learning_rate=0.003, use_cpu=True, per_device_train_batch_size=4)
    trainer = RelationTrainer(create_model(encoder, LABELS), args, train_dataset=EXAMPLES)
    assert trainer.accelerator.mixed_precision == ("bf16" if has_bf16 else "no")
    assert {group["lr"] for group in trainer.create_optimizer().param_groups} == {0.003}
    lengths = trainer.train_dataset["length"][:]
    shuffled_lengths = np.random.default_rng(0).permutation(lengths * 20).reshape(-1, 4)
    shuffled_padding = (shuffled_lengths.max(axis=1, keepdims=True) - shuffled_lengths).sum() / 20
    padding = sum(int((batch["attention_mask"] == 0).sum()) for batch in trainer.get_train_dataloader())
    assert padding < shuffled_padding / 2


def test_predict_returns_logits_and_labels_in_input_order(create_trainer):
    trainer = create_trainer(per_device_eval_batch_size=5)
    output = trainer.predict(EXAMPLES)
    np.testing.assert_allclose(output.predictions, compute_logits(trainer.model, EXAMPLES), atol=1e-5)
    assert [trainer.model.config.labels[index] for index in output.label_ids] == LABELS
    assert trainer.predict([replace(example, label=None) for example in EXAMPLES]).label_ids is None


def test_unknown_label_is_an_error_in_evaluation_and_refused_in_training(create_trainer):
    rows = [replace(example, label="Unseen") for example in EXAMPLES[:4]]
    assert create_trainer().evaluate(rows)["eval_accuracy"] == 0
    with pytest.raises(InputError, match="no label 'Unseen'"):
        create_trainer(trainer={"train_dataset": rows})


def test_collator_pads_features_for_a_plain_data_loader(create_trainer):
    trainer = create_trainer()
    collator = RelationDataCollator(trainer.processing_class, pad_to_multiple_of=110)
    batch = next(iter(DataLoader(trainer.train_dataset, batch_size=3, collate_fn=collator)))
    assert batch["input_ids"].shape == (3, 110)
    torch.testing.assert_close(
        trainer.model(**batch).logits, compute_logits(trainer.model, EXAMPLES[:3]), atol=1e-5, rtol=0
    )


def test_compiled_model_gets_lengths_in_multiples_of_16(create_trainer):
    trainer = create_trainer(torch_compile=True, torch_compile_backend="eager", max_steps=1)
    assert {batch["input_ids"].shape[1] % 16 for batch in trainer.get_train_dataloader()} == {0}
    assert trainer.train().training_loss == pytest.approx(create_trainer(max_steps=1).train().training_loss, abs=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bf16": True},
        {"eval_strategy": "no"},
        {"load_best_model_at_end": True, "greater_is_better": True, "save_strategy": "epoch"},
    ],
    ids=str,
)
def test_validation_set_is_evaluated_and_calibrates_the_saved_model(create_trainer, tmp_path, options):
    from indicator_bert.evaluation.calibration import fit_temperature

    datasets = {"eval_dataset": iter(VALIDATION_EXAMPLES)}
    trainer = create_trainer(trainer=datasets, num_train_epochs=2, learning_rate=1e-2, **options)
    trainer.train()
    trainer.save_model()
    assert any("eval_macro_f1" in entry for entry in trainer.state.log_history)
    pipeline = load_pipeline(tmp_path)
    temperature, pipeline.predictor.config.temperature = pipeline.predictor.config.temperature, 1.0
    assert temperature != 1
    assert temperature == pytest.approx(fit_temperature(list(pipeline.predictor(VALIDATION_EXAMPLES))), rel=0.011)


def test_validation_set_is_predicted_once_per_epoch(create_trainer):
    trainer = create_trainer(trainer={"eval_dataset": VALIDATION_EXAMPLES}, num_train_epochs=2)
    row_counts = []
    trainer.model.head.register_forward_hook(
        lambda head, _, output: row_counts.append(len(output) * (not head.training))
    )
    trainer.train()
    # Two more rows check that the final model's output is finite.
    assert sum(row_counts) == 2 * len(VALIDATION_EXAMPLES) + 2


def test_symmetric_label_is_learnt_in_both_orders(encoder, tmp_path):
    related = [replace(example, label="near") for example in read_sample()[:24:2]]
    forward = [replace(example, label="causes") for example in read_sample()[100:124:2]]
    backward = [replace(swap_entities(example), label="Other") for example in forward]
    model = create_model(encoder, ["near", "causes", "Other"], symmetric_labels=["near"], loss="cross-entropy")
    args = create_arguments(tmp_path, learning_rate=1e-2, num_train_epochs=20, per_device_train_batch_size=16)
    trainer = RelationTrainer(model, args, train_dataset=related + forward + backward)
    assert len(trainer.train_dataset) == 48
    trainer.train()
    assert trainer.evaluate(list(map(swap_entities, related)))["eval_accuracy"] == 1


def test_mirroring_model_needs_no_swapped_rows(encoder, tmp_path):
    rows = [replace(example, label="near") for example in EXAMPLES[:4]] + EXAMPLES[4:]
    model = create_model(encoder, [row.label for row in rows], symmetric_labels=["near"])
    assert len(RelationTrainer(model, create_arguments(tmp_path), train_dataset=rows).train_dataset) == len(rows)
    near_id = model.config.label2id["near"]
    expected = compute_logits(model, rows[:4])[:, near_id]
    torch.testing.assert_close(compute_logits(model, map(swap_entities, rows[:4]))[:, near_id], expected)

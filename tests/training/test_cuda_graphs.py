from types import SimpleNamespace

import pytest
import torch
from transformers import Trainer, TrainerCallback

from indicator_bert import RelationArguments, RelationTrainer
from indicator_bert.training.cuda_graphs import can_use_graphs
from support.tiny_models import create_model, read_sample
from support.trainers import create_arguments

EXAMPLES = read_sample()[::3]
LABELS = [example.label for example in EXAMPLES]
needs_gpu = pytest.mark.skipif(torch.cuda.device_count() != 1, reason="needs one GPU")


@pytest.fixture
def create_gpu_trainer(get_encoder, tmp_path):
    def create(architecture="bert", config_values=(), trainer_class=RelationTrainer, extras=(), **options):
        model = create_model(get_encoder(architecture), LABELS, **{"classifier_dropout": 0.0, **dict(config_values)})
        for module in model.encoder.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        defaults = {"save_strategy": "no", "bf16": False, "num_train_epochs": 3, "learning_rate": 1e-3}
        args = RelationArguments(str(tmp_path), per_device_train_batch_size=12, **defaults | options)
        return trainer_class(model, args, train_dataset=EXAMPLES, **dict(extras))

    return create


def train_and_predict(trainer, checkpoint=None):
    trainer.train(checkpoint)
    return torch.from_numpy(trainer.predict(EXAMPLES).predictions)


class FreezeEncoder(TrainerCallback):
    def on_epoch_end(self, args, state, control, model, **kwargs):
        model.encoder.requires_grad_(round(state.epoch) != 1)


@needs_gpu
@pytest.mark.parametrize(
    "case",
    [
        {},
        {"architecture": "roberta"},
        {"config_values": {"indicator": "learned"}},
        {"config_values": {"loss": "pairwise", "syntax_embedding": True}, "balance_classes": True},
        {"config_values": {"head": "paper"}, "head_l2": 0.001, "learning_rate": 3e-3, "num_train_epochs": 5},
        {"extras": {"callbacks": [FreezeEncoder()]}},
        {"eval_strategy": "steps", "eval_steps": 5, "extras": {"eval_dataset": EXAMPLES}},
    ],
)
def test_graphs_train_the_same_model_as_eager_passes(create_gpu_trainer, case):
    graph_trainer, eager_trainer = create_gpu_trainer(**case), create_gpu_trainer(cuda_graphs=False, **case)
    assert graph_trainer.uses_graphs
    assert not eager_trainer.uses_graphs
    untrained = torch.from_numpy(graph_trainer.predict(EXAMPLES).predictions)
    expected = train_and_predict(eager_trainer)
    torch.testing.assert_close(train_and_predict(graph_trainer), expected, atol=2e-3, rtol=0)
    assert not torch.allclose(untrained, expected, atol=0.1)


@needs_gpu
def test_resumed_run_samples_the_same_dropout(create_gpu_trainer, tmp_path):
    options = {"config_values": {"classifier_dropout": 0.5}, "save_strategy": "epoch", "save_total_limit": None}
    expected = train_and_predict(create_gpu_trainer(**options))
    first_checkpoint = min(tmp_path.glob("checkpoint-*"), key=lambda path: int(path.name.split("-")[1]))
    torch.testing.assert_close(
        train_and_predict(create_gpu_trainer(**options), str(first_checkpoint)), expected, atol=2e-3, rtol=0
    )


@needs_gpu
@pytest.mark.parametrize(
    "case",
    [
        {"architecture": "distilbert"},
        {"config_values": {"network": "lstm-cnn"}},
        {"gradient_accumulation_steps": 2},
        {"gradient_checkpointing": True},
        {"fp16": True},
        {"trainer_class": type("CustomTrainer", (RelationTrainer,), {})},
        {"extras": {"compute_loss_func": lambda outputs, *_, **__: outputs["logits"].square().mean()}},
    ],
)
def test_other_runs_use_eager_passes(create_gpu_trainer, case):
    trainer = create_gpu_trainer(**case)
    assert not trainer.uses_graphs
    assert train_and_predict(trainer).isfinite().all()


def test_operation_count_equals_that_of_trainer(create_gpu_trainer):
    trainer = create_gpu_trainer(use_cpu=True)
    batch = next(iter(trainer.get_train_dataloader()))
    assert not trainer.uses_graphs
    assert trainer.floating_point_ops(batch) == Trainer.floating_point_ops(trainer, batch) > 0


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, True),
        ({"architecture": "roberta"}, True),
        ({"architecture": "distilbert"}, False),
        ({"network": "lstm-cnn"}, False),
        ({"device": torch.device("cpu")}, False),
        ({"cuda_graphs": False}, False),
        ({"n_gpu": 2}, False),
        ({"world_size": 2}, False),
        ({"fp16": True}, False),
        ({"torch_compile": True}, False),
        ({"gradient_checkpointing": True}, False),
        ({"activation_checkpointing": True}, False),
        ({"gradient_accumulation_steps": 2}, False),
        ({"auto_find_batch_size": True}, False),
        ({"neftune_noise_alpha": 5}, False),
        ({"optim": "sgd"}, False),
    ],
    ids=str,
)
def test_graphs_need_one_gpu_and_a_pass_that_the_shape_determines(get_encoder, tmp_path, changes, expected):
    model = create_model(
        get_encoder(changes.get("architecture", "bert")), network=changes.get("network", "transformer")
    )
    one_gpu = {"device": torch.device("cuda"), "n_gpu": 1, "world_size": 1}
    args = SimpleNamespace(**vars(create_arguments(tmp_path)) | one_gpu | changes)
    assert can_use_graphs(model, args) == expected


def test_trainer_passes_bucketed_batches_to_the_graph_runner(create_trainer, monkeypatch):
    class EagerRunner:
        def __init__(self, run_pass, parameters):
            self.run_pass, self.parameters = run_pass, parameters

        def __call__(self, batch):
            lengths.append(batch["input_ids"].shape[1])
            return self.run_pass(batch)

    lengths, options = [], {"max_steps": 3, "learning_rate": 1e-2, "head_l2": 0.01}
    expected_loss = create_trainer(**options).train().training_loss
    monkeypatch.setattr("indicator_bert.training.trainer.can_use_graphs", lambda model, args: True)
    monkeypatch.setattr("indicator_bert.training.trainer.CudaGraphRunner", EagerRunner)
    assert create_trainer(**options).train().training_loss == pytest.approx(expected_loss, abs=1e-4)
    assert [length % 16 for length in lengths] == [0, 0, 0]
    assert not create_trainer(trainer_class=type("CustomTrainer", (RelationTrainer,), {})).uses_graphs

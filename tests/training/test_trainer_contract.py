"""The idioms of `transformers.Trainer`, on `RelationTrainer`."""

import inspect
import json
from dataclasses import dataclass

import optuna
import peft
import pytest
import torch
from huggingface_hub import ModelCard
from transformers import EarlyStoppingCallback, Trainer, TrainingArguments

from indicator_bert import IndicatorBertForRelationClassification, RelationTrainer
from support.loopback_hub import hub  # noqa: F401
from support.tiny_models import compute_logits, create_model
from support.trainers import EXAMPLES, LABELS, VALIDATION_EXAMPLES, create_arguments

PRIVATE_OVERRIDES = [
    "_clip_grad_norm",
    "_get_eval_sampler",
    "_get_output_dir",
    "_get_train_sampler",
    "_load_best_model",
    "_load_from_checkpoint",
    "_load_optimizer_and_scheduler",
    "_push_from_checkpoint",
    "_save",
    "_save_checkpoint",
]


def test_trainer_has_no_mixins():
    assert RelationTrainer.__bases__ == (Trainer,)


def test_overridden_private_methods_still_exist_in_trainer():
    shared_names = vars(RelationTrainer).keys() & vars(Trainer).keys()
    assert sorted(name for name in shared_names if name.startswith("_") and name[1] != "_") == PRIVATE_OVERRIDES


@pytest.mark.parametrize("name", PRIVATE_OVERRIDES)
def test_overridden_private_method_has_the_parameters_of_trainer(name):
    parameters = [list(inspect.signature(getattr(cls, name)).parameters) for cls in (RelationTrainer, Trainer)]
    assert parameters[0] == parameters[1]


def test_model_init_restarts_each_call_of_train(encoder, tmp_path):
    args = create_arguments(tmp_path, max_steps=2, learning_rate=1e-2)
    trainer = RelationTrainer(model_init=lambda: create_model(encoder, LABELS), args=args, train_dataset=EXAMPLES)
    losses = [trainer.train().training_loss for _ in range(2)]
    assert losses[0] == losses[1]
    assert trainer.model.config.loss == "ranking"


def test_hyperparameter_search_varies_the_arguments_and_the_model(encoder, tmp_path):
    def create_trial_model(trial):
        indicator = trial.suggest_categorical("indicator", ["none", "paired"]) if trial else "paired"
        return create_model(encoder, LABELS, indicator=indicator)

    args = create_arguments(tmp_path, num_train_epochs=2, save_strategy="epoch")
    trainer = RelationTrainer(model_init=create_trial_model, args=args, train_dataset=EXAMPLES, eval_dataset=EXAMPLES)
    best_run = trainer.hyperparameter_search(
        hp_space=lambda trial: {"learning_rate": trial.suggest_categorical("learning_rate", [1e-8, 1e-2])},
        compute_objective=lambda metrics: metrics["eval_loss"],
        n_trials=4,
        backend="optuna",
        sampler=optuna.samplers.GridSampler({"learning_rate": [1e-8, 1e-2], "indicator": ["none", "paired"]}, seed=0),
    )
    assert best_run.hyperparameters["learning_rate"] == 1e-2
    indicators = [json.loads(path.read_text())["indicator"] for path in tmp_path.glob("run-*/checkpoint-6/config.json")]
    assert sorted(indicators) == ["none", "none", "paired", "paired"]


def test_each_set_of_a_dict_gets_its_own_metrics(create_trainer):
    datasets = {"seen": EXAMPLES, "new": VALIDATION_EXAMPLES}
    trainer = create_trainer(trainer={"eval_dataset": datasets}, max_steps=2)
    trainer.train()
    expected = trainer.evaluate(VALIDATION_EXAMPLES)["eval_loss"]
    assert [entry["eval_new_loss"] for entry in trainer.state.log_history if "eval_new_loss" in entry] == [expected]
    assert trainer.evaluate({"other": VALIDATION_EXAMPLES})["eval_other_loss"] == expected
    assert len(trainer.card.results["validation"].predictions) == len(EXAMPLES) + len(VALIDATION_EXAMPLES)


def test_early_stopping_ends_training_and_restores_the_best_model(create_trainer):
    scores = iter([0.1, 0.3, 0.2, 0.0])
    extras = {"eval_dataset": EXAMPLES, "callbacks": [EarlyStoppingCallback(1)]}
    extras["compute_metrics"] = lambda output: {"score": next(scores)}
    options = {"load_best_model_at_end": True, "metric_for_best_model": "score", "save_strategy": "epoch"}
    trainer = create_trainer(trainer=extras, num_train_epochs=9, learning_rate=1e-2, **options)
    trainer.train()
    losses = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    assert len(set(losses)) == 3
    assert trainer.evaluate()["eval_loss"] == losses[1]


def test_batch_eval_metrics_equal_those_of_the_whole_set(create_trainer):
    whole_set_trainer = create_trainer(learning_rate=1e-2, num_train_epochs=5)
    whole_set_trainer.train()
    expected = whole_set_trainer.evaluate(VALIDATION_EXAMPLES)
    trainer = create_trainer(batch_eval_metrics=True, per_device_eval_batch_size=7)
    trainer.model.load_state_dict(whole_set_trainer.model.state_dict())
    trainer.evaluate(EXAMPLES)
    metrics = trainer.evaluate(VALIDATION_EXAMPLES)
    assert expected["eval_accuracy"] > 0
    assert metrics["eval_accuracy"] == expected["eval_accuracy"]
    assert metrics["eval_macro_f1"] == expected["eval_macro_f1"]


def test_create_model_card_takes_the_stock_parameters(create_trainer, tmp_path):
    create_trainer().create_model_card(language="de", license="mit", tags=["chemistry"])
    card = ModelCard.load(tmp_path / "README.md").data
    assert (card.language, card.license) == ("de", "mit")
    assert {"chemistry", "indicator-bert"} <= set(card.tags)


@pytest.mark.parametrize("blocking", [True, False])
def test_push_to_hub_takes_tags_and_keeps_saved_metrics(create_trainer, hub, blocking):  # noqa: F811
    trainer = create_trainer(max_steps=1, hub_model_id="tester/model")
    trainer.save_metrics("train", trainer.train().metrics)
    result = trainer.push_to_hub(tags=["chemistry"], blocking=blocking)
    assert (result if blocking else result.result()) == f"{hub.url}/tester/model"
    assert "chemistry" in ModelCard(hub.files["README.md"].decode()).data.tags
    assert "train_results.json" in hub.files


def create_lora_trainer(encoder, directory, lora_options=(), **options):
    config = peft.LoraConfig(r=2, target_modules=["query", "value"], **dict(lora_options))
    model = peft.get_peft_model(create_model(encoder, LABELS), config)
    args = create_arguments(directory, learning_rate=1e-2, num_train_epochs=2, **options)
    return RelationTrainer(model, args, train_dataset=EXAMPLES, eval_dataset=VALIDATION_EXAMPLES)


@pytest.mark.parametrize("lora_options", [{}, {"modules_to_save": ["head"]}, {"task_type": "SEQ_CLS"}], ids=str)
def test_lora_model_is_saved_merged(encoder, tmp_path, lora_options):
    trainer = create_lora_trainer(encoder, tmp_path, lora_options)
    trainer.train()
    trainer.save_model()
    saved_model = IndicatorBertForRelationClassification.from_pretrained(tmp_path)
    expected = torch.from_numpy(trainer.predict(EXAMPLES).predictions)
    torch.testing.assert_close(compute_logits(saved_model, EXAMPLES), expected, atol=1e-4, rtol=0)
    initial_weights = create_model(encoder, LABELS).state_dict()
    changed_modules = {
        name.split(".")[-2]
        for name, weights in saved_model.state_dict().items()
        if not torch.equal(weights, initial_weights[name])
    }
    assert changed_modules == {"query", "value", "classifier"}


def test_lora_run_resumes_to_the_same_weights(encoder, tmp_path):
    options = {"save_strategy": "epoch", "save_total_limit": None}
    trainers = [create_lora_trainer(encoder, tmp_path, **options) for _ in range(2)]
    trainers[0].train()
    trainers[1].train(tmp_path / "checkpoint-3")
    torch.testing.assert_close(trainers[1].model.state_dict(), trainers[0].model.state_dict(), atol=0, rtol=0)


def test_subclass_can_replace_the_loss_and_add_arguments(encoder, tmp_path):
    @dataclass
    class WeightedArguments(TrainingArguments):
        loss_weight: float = 1.0

    class WeightedTrainer(RelationTrainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            return self.args.loss_weight * super().compute_loss(model, inputs, False, num_items_in_batch)

    def compute_first_loss(loss_weight):
        args = WeightedArguments(tmp_path, max_steps=1, use_cpu=True, save_strategy="no", loss_weight=loss_weight)
        return WeightedTrainer(create_model(encoder, LABELS), args, None, EXAMPLES).train().training_loss

    assert compute_first_loss(3.0) == pytest.approx(3 * compute_first_loss(1.0))


def test_custom_loss_function_and_metrics_replace_the_defaults(create_trainer):
    extras = {
        "compute_loss_func": lambda outputs, labels, num_items_in_batch: outputs.logits.sum() * 0 + 7,
        "compute_metrics": lambda output: {"row_count": len(output.label_ids)},
    }
    trainer = create_trainer(trainer=extras, max_steps=1)
    assert trainer.train().training_loss == 7
    assert trainer.evaluate(EXAMPLES)["eval_row_count"] == len(EXAMPLES)

import logging

import pytest
from transformers import TrainerCallback

from indicator_bert.training import small_data
from support.trainers import EXAMPLES


class StopAtStart(TrainerCallback):
    """Records the plan of a run, and ends the run before its first step."""

    def on_train_begin(self, args, state, control, model, train_dataloader, **kwargs):
        self.args, self.step_count, self.loss = args, state.max_steps, model.config.loss
        self.batch_size = len(next(iter(train_dataloader))["input_ids"])
        raise InterruptedError


@pytest.fixture
def plan_run(encoder, output_directory):
    from indicator_bert import train_model

    def plan(**options):
        callback = StopAtStart()
        with pytest.raises(InterruptedError):
            train_model(
                EXAMPLES[:64],
                output_directory,
                model_name_or_path=encoder,
                callbacks=[callback],
                use_cpu=True,
                **options,
            )
        return callback

    return plan


def test_few_rows_get_enough_steps_and_few_checkpoints(plan_run, caplog):
    with caplog.at_level(logging.INFO, "indicator_bert"):
        plan = plan_run(validation_file=EXAMPLES)
    assert plan.batch_size == small_data.BATCH_SIZE
    assert plan.step_count >= 100
    assert plan.step_count / plan.args.save_steps <= 4
    assert plan.args.eval_steps == plan.args.save_steps
    assert plan.loss == "few-shot"
    assert f"Chosen for this data: --per_device_train_batch_size {plan.batch_size}" in caplog.text


def test_explicit_options_override_the_chosen_ones(plan_run):
    plan = plan_run(per_device_train_batch_size=8, num_train_epochs=2, learning_rate=1e-5, loss="ranking")
    assert (plan.batch_size, plan.step_count, plan.args.learning_rate, plan.loss) == (8, 16, 1e-5, "ranking")
    assert plan.args.save_strategy == "epoch"


def test_step_count_follows_an_explicit_batch_size(plan_run):
    assert plan_run(per_device_train_batch_size=4).step_count == pytest.approx(small_data.NARROW_TARGET_STEPS, abs=8)


def test_best_model_is_selected_among_all_epochs(plan_run):
    args = plan_run(validation_file=EXAMPLES, load_best_model_at_end=True).args
    assert (args.save_strategy, args.eval_strategy) == ("epoch", "epoch")


def test_published_recipe_is_unchanged(plan_run):
    plan = plan_run(recipe="paper")
    assert (plan.step_count, plan.args.learning_rate, plan.args.head_learning_rate) == (20, 2e-5, None)
    assert plan.loss == "ranking"


def test_larger_data_keeps_the_recipe(plan_run, monkeypatch):
    monkeypatch.setattr(small_data, "MAX_ROWS", 63)
    plan = plan_run()
    assert (plan.batch_size, plan.step_count, plan.args.learning_rate, plan.loss) == (32, 10, 6e-5, "ranking")

import pytest
import torch

from indicator_bert import InputError


@pytest.mark.parametrize(("head_learning_rate", "expected_head_rate"), [(None, 1), (4.0, 4)])
def test_each_part_of_the_model_gets_its_learning_rate(create_trainer, head_learning_rate, expected_head_rate):
    options = {"learning_rate": 1.0, "layer_decay": 0.5, "syntax_learning_rate": 0.3}
    config = {"syntax_embedding": True, "indicator": "learned"}
    trainer = create_trainer(config, head_learning_rate=head_learning_rate, **options)
    groups = trainer.create_optimizer().param_groups
    rates = {id(parameter): group["lr"] for group in groups for parameter in group["params"]}
    expected_rates = {
        "head.": expected_head_rate,
        "token_head.": expected_head_rate,
        "encoder.encoder.layer.1": 1,
        "encoder.encoder.layer.0": 0.5,
        "encoder.embeddings": 0.25,
        "syntax_": 0.3,
    }
    for name, parameter in trainer.model.named_parameters():
        assert [rates[id(parameter)]] == [rate for prefix, rate in expected_rates.items() if name.startswith(prefix)]


def test_training_an_embedding_subset_equals_training_the_table(create_trainer):
    subset_trainer, table_trainer = (create_trainer(max_steps=4, weight_decay=0, learning_rate=1e-3) for _ in range(2))
    table_trainer.create_optimizer()
    row_counts = []
    for trainer in (subset_trainer, table_trainer):
        torch.manual_seed(0)
        trainer.train()
        row_counts.append(sum(len(parameter) for parameter in trainer.optimizer.state))
    assert row_counts[0] < row_counts[1]
    torch.testing.assert_close(subset_trainer.model.state_dict(), table_trainer.model.state_dict(), atol=1e-4, rtol=0)


def test_second_call_of_train_continues_to_update_the_embeddings(create_trainer):
    trainer = create_trainer(max_steps=2, learning_rate=1e-2)
    trainer.train()
    first_table = trainer.model.get_input_embeddings().weight.clone()
    trainer.train()
    assert not torch.equal(trainer.model.get_input_embeddings().weight, first_table)


def test_optimizer_state_of_a_subset_is_refused_for_the_whole_table(create_trainer):
    create_trainer(max_steps=1, save_strategy="epoch").train()
    table_trainer = create_trainer(max_steps=2)
    table_trainer.create_optimizer()
    with pytest.raises(InputError, match="resume it with --use_cpu"):
        table_trainer.train(resume_from_checkpoint=True)


def test_optimizer_state_of_the_whole_table_resumes_on_a_subset(create_trainer, tmp_path):
    options = {"max_steps": 4, "save_strategy": "steps", "save_steps": 2, "save_total_limit": None, "weight_decay": 0}
    table_trainer, subset_trainer = (create_trainer(learning_rate=1e-3, **options) for _ in range(2))
    table_trainer.create_optimizer()
    table_trainer.train()
    subset_trainer.train(tmp_path / "checkpoint-2")
    torch.testing.assert_close(subset_trainer.model.state_dict(), table_trainer.model.state_dict(), atol=1e-4, rtol=0)

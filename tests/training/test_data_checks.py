from dataclasses import replace

import pytest

from indicator_bert import IndicatorBertForRelationClassification, InputError
from support.tiny_models import FIRE, SAMPLE, read_sample
from support.trainers import EXAMPLES

ONE_UNDIRECTED_ROW = [*EXAMPLES, replace(EXAMPLES[0], id="odd", text=EXAMPLES[0].text + " Yes.", label="Cause-Efect")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([replace(row, label=f"note {row.id}") for row in read_sample()], "480 different labels in 480 rows"),
        ([replace(row, label=row.text + " And so on.") for row in read_sample()[:12]], "--label_column"),
        (ONE_UNDIRECTED_ROW, "id odd has the label 'Cause-Efect', which has no direction"),
        (read_sample("persian"), "21 of 21 texts are in Persian script.*--language fa"),
        (read_sample() + read_sample("persian"), "--language en,fa"),
    ],
    ids=["unique labels", "long labels", "missing direction", "Persian", "partly Persian"],
)
def test_misleading_data_is_refused_before_a_model_loads(run_training, monkeypatch, rows, message):
    monkeypatch.delattr(IndicatorBertForRelationClassification, "from_encoder")
    with pytest.raises(InputError, match=message):
        run_training(train_file=rows)


def test_trainer_refuses_persian_rows_for_an_english_model(create_trainer):
    with pytest.raises(InputError, match="--language fa"):
        create_trainer(trainer={"train_dataset": read_sample("persian")})


def test_symmetric_label_needs_no_direction(run_training):
    config = run_training(train_file=ONE_UNDIRECTED_ROW, symmetric_labels=["cause-efect"]).model.config
    assert config.symmetric_labels == ["Cause-Efect"]
    assert config.mirror_ids is not None


def test_invalid_row_stops_the_run_before_a_model_loads(run_training, write, monkeypatch):
    monkeypatch.delattr(IndicatorBertForRelationClassification, "from_encoder")
    with pytest.raises(InputError, match=r"data\.txt, line 2: <e1> is never closed"):
        run_training(train_file=SAMPLE / "train.tsv", test_file=write(f"a\t{FIRE}\nb\t<e1>open"))

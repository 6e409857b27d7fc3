from dataclasses import replace

import pytest
from transformers import TrainerCallback

from indicator_bert import Example, InputError, Span
from indicator_bert.model.markup import write_markup
from indicator_bert.training.label_name_rows import create_label_name_rows, get_label_phrases
from support.trainers import EXAMPLES, read_suspects, train_tiny_model

LABELS = ["causes", "part_of", "no_relation"]
ROWS = [replace(row, label=LABELS[index % 3]) for index, row in enumerate(EXAMPLES[:30])]


class RowCounter(TrainerCallback):
    def on_train_begin(self, args, state, control, train_dataloader, **kwargs):
        self.row_count = len(train_dataloader.dataset)


def test_only_names_with_a_meaning_and_without_a_direction_give_phrases():
    labels = ["works_for", "OrgBased_In", "INDIRECT-UPREGULATOR", "محل تولد", "CPR:4", "A", "-", "Kill(e2,e1)", "Other"]
    assert get_label_phrases([replace(ROWS[0], label=label) for label in labels], "Other") == {
        "works_for": "works for",
        "OrgBased_In": "org based in",
        "INDIRECT-UPREGULATOR": "indirect upregulator",
        "محل تولد": "محل تولد",
    }


@pytest.mark.parametrize("phrase", ["जन्म स्थान", "به\u200cدنیا آمد", "ne\u0301 en"])
def test_combining_marks_and_half_spaces_stay_in_a_phrase(phrase):
    label = phrase.replace(" ", "_")
    assert get_label_phrases([replace(ROWS[0], label=label)], None) == {label: phrase}


def test_a_row_has_the_head_first_and_entities_of_its_labels_types():
    rows = [
        Example("1", "Acme hired Ada", Span(11, 14, "PER"), Span(0, 4, "ORG"), "works_for"),
        Example("2", "Bob left Initech", Span(0, 3, "PER"), Span(9, 16, "ORG"), "none"),
        Example("3", "Oslo, Norway", Span(0, 4, "LOC"), Span(6, 12, "LOC"), "none"),
    ]
    name_rows = create_label_name_rows(rows, get_label_phrases(rows, "none"), 30, seed=0)
    assert {row.text for row in name_rows} == {"Ada works for Acme", "Bob works for Initech"}
    assert {(row.head.type, row.label, row.tail.type) for row in name_rows} == {("PER", "works_for", "ORG")}
    assert {row.text[row.head.end : row.tail.start] for row in name_rows} == {" works for "}


@pytest.mark.parametrize(
    ("options", "synthetic_count"),
    [
        ({}, 8),
        ({"train_file": ROWS[:9]}, 4),
        ({"label_name_rows": 0}, 0),
        ({"recipe": "paper"}, 0),
        ({"problem_type": "multi_label_classification"}, 0),
        ({"problem_type": "multi_label_classification", "label_name_rows": 1}, 2),
    ],
)
def test_synthetic_rows_are_trained_on_and_not_reported_as_data(encoder, output_directory, options, synthetic_count):
    options, counter = {"train_file": ROWS} | options, RowCounter()
    train_tiny_model(encoder, output_directory, callbacks=[counter], **options)
    rows = options["train_file"]
    assert counter.row_count == len(rows) + synthetic_count
    assert sorted(row["text"] for row in read_suspects(output_directory)) == sorted(map(write_markup, rows))
    assert f"| Training rows | {len(rows)} |" in (output_directory / "README.md").read_text()


@pytest.mark.parametrize("options", [{"label_name_rows": -1}, {"label_name_rows": 4, "task": "extraction"}])
def test_an_invalid_count_is_refused(encoder, output_directory, options):
    with pytest.raises(InputError, match="--label_name_rows"):
        train_tiny_model(encoder, output_directory, **options)

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch

from indicator_bert import InputError, load_pipeline
from indicator_bert.cli import main
from indicator_bert.inference.loading import load_config
from indicator_bert.model.losses import compute_distillation_loss
from indicator_bert.model.records import as_examples
from indicator_bert.training import distillation, teachers
from indicator_bert.training.distillation import build_transfer_set
from indicator_bert.training.teachers import compute_teacher_probabilities
from support.tiny_models import FIRE, SAMPLE, create_model, read_sample
from support.trainers import EXAMPLES, train_tiny_model


@pytest.fixture(scope="module")
def student(trained, encoder, tmp_path_factory):
    directory = tmp_path_factory.mktemp("student")
    options = [f"--model_name_or_path={encoder}", "--learning_rate=1e-2", "--num_train_epochs=24", "--layer_decay=1"]
    options += [f"--train_file={SAMPLE / 'train.tsv'}", f"--output_dir={directory}", "--save_strategy=no"]
    assert main(["distill", f"--teacher={trained}", *options]) == 0
    return directory


def save_model(model, directory):
    model.save_pretrained(directory)
    model.load_tokenizer().save_pretrained(directory)
    return str(directory)


@pytest.mark.parametrize("key", ["label", "indicator"])
def test_student_agrees_with_its_teacher(trained, student, key):
    expected, predicted = ([row[key] for row in load_pipeline(model)(read_sample())] for model in (trained, student))
    assert np.mean(np.array(predicted) == np.array(expected)) > 0.6


def test_student_needs_neither_a_parser_nor_this_package(student):
    code = "import sys; sys.modules['textblob'] = sys.modules['indicator_bert'] = None; import json, transformers;"
    code += "classify = transformers.pipeline('text-classification', sys.argv[1], trust_remote_code=True);"
    code += "print(json.dumps(classify(sys.argv[2])))"
    [prediction] = json.loads(subprocess.check_output([sys.executable, "-c", code, student, FIRE]))
    assert prediction == pytest.approx(load_pipeline(student)(FIRE)[0])
    assert "by" in prediction["indicator"]
    assert "textblob" not in (student / "requirements.txt").read_text()


def test_exported_student_marks_the_same_words(student, cli):
    assert cli("export", student, "out", "--fp32").status == 0
    expected, exported = (load_pipeline(model).predictor(read_sample("test")) for model in (student, "out"))
    assert [row.indicator_spans for row in exported] == [row.indicator_spans for row in expected]


def test_script_scores_the_indicators_of_a_student(student):
    script = Path(__file__).parents[2] / "scripts" / "measure_indicators.py"
    output = subprocess.check_output([sys.executable, script, student, SAMPLE / "train.tsv"], text=True)
    assert 60 < float(output.removeprefix("Word F1:")) <= 100


def test_student_and_its_export_ignore_words_beyond_context_tokens(cli, trained, run_training):
    run_training(teacher=trained, max_steps=1, pairs_per_sentence=1, context_tokens=1)
    assert cli("export", "out", "onnx", "--fp32").status == 0
    for model in ("out", "onnx"):
        texts = [FIRE, f"Water fell. {FIRE} It rose.", FIRE.replace("The", "No")]
        original, with_distant_change, with_close_change = load_pipeline(model)(texts)
        assert with_distant_change == pytest.approx(original, abs=1e-6)
        assert with_close_change != pytest.approx(original, abs=1e-6)
    assert "only 1 tokens before" in Path("out/README.md").read_text()


def test_loss_is_the_softened_divergence():
    probabilities = torch.tensor([[0.75, 0.25]])
    assert compute_distillation_loss(2 * probabilities.log(), probabilities).item() == pytest.approx(0, abs=1e-6)
    expected = 4 * (0.75 * np.log(1.5) + 0.25 * np.log(0.5))
    assert compute_distillation_loss(torch.zeros(1, 2), probabilities).item() == pytest.approx(expected)


def test_sampled_pairs_are_new_and_seeded(trained):
    pairs = list(as_examples(["The <e1>cook</e1> put <e2>rice</e2> into the pot with a spoon."]))
    rows = build_transfer_set(pairs, [], [], load_config(trained), 4, seed=1)
    assert rows[0] == pairs[0]
    assert len({(row.head, row.tail) for row in rows}) == len(rows) == 5
    assert rows == build_transfer_set(pairs, [], [], load_config(trained), 4, seed=1)


def test_transfer_set_excludes_held_out_sentences(run_training, trained, write, monkeypatch):
    def record_rows(teacher_names, examples, *args):
        texts.update(example.text.lower() for example in examples)
        return compute_teacher_probabilities(teacher_names, examples, *args)

    texts = set()
    monkeypatch.setattr(distillation, "compute_teacher_probabilities", record_rows)
    test_row, validation_row, new_text = read_sample("test")[0], EXAMPLES[0], "A sailor tied the boat to the pier."
    unlabeled_file = write(f"{test_row.text.upper()}\n{new_text}", "plain.txt")
    run_training(teacher=trained, test_file=[test_row], validation_file=[validation_row], unlabeled_file=unlabeled_file)
    assert new_text.lower() in texts
    assert texts.isdisjoint([test_row.text.lower(), validation_row.text.lower()])


def test_different_teachers_are_averaged_and_cached(trained, get_encoder, tmp_path, monkeypatch):
    labels, rows = load_config(trained).labels, read_sample("test")
    directories = [
        str(shutil.copytree(trained, tmp_path / "a")),
        save_model(create_model(get_encoder("roberta"), labels, indicator="none"), tmp_path / "b"),
    ]
    all_logits = [np.array([row.logits for row in load_pipeline(model).predictor(rows)]) for model in directories]
    expected = (sum(torch.tensor(logits / 2).softmax(dim=1) for logits in all_logits) / 2).numpy()
    assert compute_teacher_probabilities(directories, rows, labels, "cpu") == pytest.approx(expected, abs=1e-6)
    monkeypatch.setattr(teachers, "load_pipeline", lambda *_: pytest.fail("The teacher was loaded again."))
    reversed_probabilities = compute_teacher_probabilities(directories, rows, labels[::-1], "cpu")
    assert reversed_probabilities == pytest.approx(expected[:, ::-1], abs=1e-6)


def test_truncated_teacher_logits_are_recomputed(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    arguments = [str(trained)], EXAMPLES, load_config(trained).labels, "cpu"
    expected = compute_teacher_probabilities(*arguments)
    [path] = tmp_path.rglob("*.npy")
    os.truncate(path, 200)
    np.testing.assert_array_equal(compute_teacher_probabilities(*arguments), expected)


def test_teachers_with_different_labels_are_refused(run_training, trained, encoder, tmp_path):
    with pytest.raises(InputError, match=r"different labels.*Message-Topic"):
        run_training(teacher=[trained, save_model(create_model(encoder), tmp_path / "other")])


def test_student_inherits_both_languages(run_training, encoder, tmp_path):
    rows = EXAMPLES + read_sample("persian")
    train_tiny_model(encoder, tmp_path / "teacher", train_file=rows, recipe="large", language="en,fa")
    config = run_training(train_file=rows, teacher=tmp_path / "teacher", recipe="student-base").model.config
    assert (config.language, config.needs_parser) == ("en,fa", False)

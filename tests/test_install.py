"""The package as users get it: installed from a wheel or a git URL, and run outside the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.tiny_models import FIRE

ROOT = Path(__file__).parents[1]


def run_command(*argv, cwd):
    return subprocess.check_output([str(argument) for argument in argv], cwd=cwd, text=True)


def install_package(origin, directory):
    source = shutil.copytree(
        ROOT, directory / "source", ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info")
    )
    if origin == "wheel":
        run_command(sys.executable, "-m", "build", "--no-isolation", cwd=source)
        [requirement] = source.glob("dist/*.whl")
    else:
        for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm test"):
            run_command("git", *command.split(), cwd=source)
        requirement = f"git+{source.as_uri()}"
    run_command(sys.executable, "-m", "venv", "--without-pip", "env", cwd=directory)
    # The libraries are shared, to save gigabytes. A path file does not include the editable install.
    [site] = directory.glob("env/lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--quiet"]
    run_command(directory / "env/bin/python", "-m", "pip", "install", *options, requirement, cwd=directory)
    shutil.rmtree(source)
    return site / "indicator_bert"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_package_trains_and_predicts(origin, encoder, tmp_path, write):
    package = install_package(origin, tmp_path)
    command = tmp_path / "env/bin/indicator-bert"
    assert str(package) in run_command(
        tmp_path / "env/bin/python", "-c", "import indicator_bert as p; print(p)", cwd=tmp_path
    )
    options = ["--model_name_or_path", encoder, "--recipe=small", "--max_steps=1", "--output_dir=out"]
    run_command(command, "train", "--train_file", package / "data/sample/train.tsv", *options, cwd=tmp_path)
    assert json.loads(run_command(command, "predict", "out", write(FIRE), cwd=tmp_path))["indicator"] == "was caused by"

"""The Space recipe in the manual, run as written, and the `serve` command that its app starts."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import SpaceCard
from packaging.requirements import Requirement

from indicator_bert import load_pipeline
from support.server_process import run_server_process, send_request
from support.tiny_models import FIRE

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    """The directory that the recipe creates, in a directory that stands for a clone."""
    clone = tmp_path_factory.mktemp("clone")
    for name in ("modeling", "hub_card", "setup.cfg"):
        (clone / name).symlink_to(REPOSITORY / name)
    section = (REPOSITORY / "docs" / "serving.md").read_text("utf-8").partition("## As a Space")[2]
    recipe = re.search(r"```bash\n(.*?)```", section, re.DOTALL)[1]
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", recipe], cwd=clone, env=os.environ | {"PATH": search_path}, check=True)
    return clone / "space"


def test_requirements_need_no_file_of_the_space_and_agree_with_its_front_matter(space):
    lines = filter(None, (space / "requirements.txt").read_text().splitlines())
    requirements = {requirement.name: requirement for requirement in map(Requirement, lines)}
    card = SpaceCard.load(space / "README.md").data
    assert {"torch", "onnxruntime", "uvicorn"} <= requirements.keys()
    assert not any(requirement.url for requirement in requirements.values())
    assert card.sdk == "gradio"
    assert card.sdk_version in requirements["gradio"].specifier
    assert card.python_version == (REPOSITORY / ".python-version").read_text().strip()
    assert (space / card.app_file).is_file()


def test_app_serves_an_export_from_the_copied_package(space, exported):
    with (space / "indicator_bert" / "serving" / "templates" / "page.css").open("a") as file:
        file.write("#copied-package {}")
    with run_server_process(space / "app.py", MODEL=str(exported), PORT="0", SERVE_OPTIONS="--min_score 1") as url:
        assert url.startswith("http://127.0.0.1:")
        assert "#copied-package" in send_request(url).text
        assert send_request(url, {"inputs": FIRE}).content == [load_pipeline(exported)(FIRE, top_k=5)]
        assert send_request(f"{url}/extract", {"inputs": "The fire was caused by fuel."}).content == []
        assert send_request(url, {"inputs": FIRE}, Host="example.com").status == 400

"""The manual: its code blocks run on tiny models, its links resolve, and its API reference is current."""

import re
import runpy
import shlex
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path
from string import Template

import pytest
from markdown_it import MarkdownIt

import indicator_bert
from indicator_bert import RelationTrainer
from indicator_bert.cli.main import COMMANDS
from indicator_bert.model.markup import write_markup
from indicator_bert.training.recipes import RECIPES, load_recipe
from support.annotations import create_workbook, format_brat, format_delimited
from support.loopback_hub import hub  # noqa: F401
from support.tiny_models import SAMPLE, SENTENCES, create_documents, read_sample

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
# These pages measure real corpora. Their commands are only parsed.
MEASUREMENT_PAGES = {"results.md", "speed.md"}
# A command that needs a real corpus, a downloaded model or several processes is only parsed.
EXTERNAL_RESOURCES = re.compile(r"TRAIN_FILE\.TXT|--ner_model|--parser stanza|^accelerate")
# Programs that prepare a page's files. The others, such as pip, make, hf and curl, are skipped.
FILE_PROGRAMS = {"echo", "head", "mkdir", "tail"}
ENTRY_POINTS = {
    "indicator-bert ": [],
    "accelerate launch -m indicator_bert ": [],
    "accelerate launch scripts/run_re.py ": ["train"],
}
PLACEHOLDERS = {"BOOL": "true", "LOSS": "ranking"}


def parse_page(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def read_blocks(page, *languages):
    return [token for token in parse_page(page) if token.type == "fence" and token.info in languages]


def expand_lines(block, variables):
    """Yield the commands of a shell block with `variables` substituted, and add its assignments to them."""
    for line in block.content.replace("\\\n", "").splitlines():
        line = Template(line).safe_substitute(variables)
        if assignment := re.fullmatch(r"(\w+)=(\S+|\".*\")", line):
            variables[assignment[1]] = assignment[2].strip('"')
        elif line:
            yield line


def get_cli_arguments(line):
    """Return the arguments for `cli.main` without any redirection, or None if `line` runs another program."""
    for prefix, arguments in ENTRY_POINTS.items():
        if line.startswith(prefix):
            words = shlex.split(line.removeprefix(prefix).partition(" > ")[0], comments=True)
            return arguments + [PLACEHOLDERS.get(word, word) for word in words]
    return None


def read_cli_commands(page):
    variables = {}
    lines = [line for block in read_blocks(page, "bash") for line in expand_lines(block, variables)]
    return [arguments for arguments in map(get_cli_arguments, lines) if arguments]


def select_pages(predicate):
    return [pytest.param(page, id=page.name) for page in PAGES if predicate(page)]


def write_input_files(directory):
    """Write the files that the pages name as the reader's own."""
    tables = {"labels": read_sample()[::8], "test": read_sample("test"), "persian": read_sample("persian")}
    for name, examples in tables.items():
        rows = [["sentence", "label"], *([write_markup(example), example.label] for example in examples)]
        (directory / f"{name}.xlsx").write_bytes(create_workbook(rows))
        (directory / f"{name}.csv").write_text(format_delimited(rows), "utf-8")
    shutil.copy(SAMPLE / "documents.jsonl", directory)
    (directory / "sentences.txt").write_text("\n".join(SENTENCES))
    (directory / "report.txt").write_text("The fire was caused by fuel. The letters were in a wooden chest.")
    # The guide's three facts are too few for a validation split.
    parts = ["valve", "rotor", "gasket", "filter", "shaft", "nozzle", "seal", "bearing", "piston", "cover"]
    facts = read_blocks(REPOSITORY / "docs" / "facts.md", "csv")[0].content
    (directory / "facts.csv").write_text(facts + "".join(f"{part},part_of,pump,PART,MACHINE\n" for part in parts))
    (directory / "reports").mkdir()
    (directory / "reports" / "a.txt").write_text(" ".join(f"Rust covered the {part} of the pump." for part in parts))
    (directory / "test-brat").mkdir()
    for document in create_documents(3):
        mentions = [document.text[span.start : span.end] for span in document.entities]
        relations = [relation.values() for relation in document.to_dict()["relations"]]
        (directory / "test-brat" / f"{document.id}.txt").write_text(document.text)
        (directory / "test-brat" / f"{document.id}.ann").write_text(format_brat(document.entities, relations, mentions))


@pytest.fixture
def workspace(tmp_path, monkeypatch, encoder, hub):  # noqa: F811
    """A directory like a clone, in which every recipe trains the tiny encoder for two steps."""
    write_input_files(tmp_path)
    (tmp_path / "modeling").symlink_to(REPOSITORY / "modeling")
    # A local directory takes precedence over the Hub id of the same name.
    for recipe in map(load_recipe, RECIPES):
        for values in (recipe, recipe["multilingual"], recipe.get("extraction", recipe)):
            if (name := values.get("model_name_or_path")) and not (tmp_path / name).exists():
                shutil.copytree(encoder, tmp_path / name)
    train = RelationTrainer.train

    def train_two_steps(trainer, *args, **kwargs):
        trainer.args.max_steps = 2
        return train(trainer, *args, **kwargs)

    monkeypatch.setattr(RelationTrainer, "train", train_two_steps)
    return tmp_path


def run_shell_block(block, variables, cli):
    for line in expand_lines(block, variables):
        if line.split()[0] in FILE_PROGRAMS:
            subprocess.run(["bash", "-c", line], check=True)
        elif (arguments := get_cli_arguments(line)) and not EXTERNAL_RESOURCES.search(line):
            result = cli(*arguments)
            assert result.status == 0, f"{line}\n{result.err}"
            # A model of two steps finds no relation, so this is the correction that the guide asks of its reader.
            if (annotation_file := Path("to_correct/new_garden.ann")).exists():
                entities = [(0, 5, "CAUSE"), (18, 23, "PART")]
                annotation_file.write_text(format_brat(entities, [(0, 1, "damages")], ["Frost", "valve"]))


def has_runnable_blocks(page):
    return page.name not in MEASUREMENT_PAGES and bool(read_cli_commands(page) or read_blocks(page, "python"))


@pytest.mark.parametrize("page", select_pages(has_runnable_blocks))
def test_code_blocks_run_in_order(page, workspace, cli, trained, extraction_model, monkeypatch):
    commands = [" ".join(arguments) + " " for arguments in read_cli_commands(page)]
    # A page may assume these two models, unless it trains them.
    for name, model_directory in {"runs/mine": trained, "runs/extractor": extraction_model}.items():
        if not any(f"--output_dir {name} " in command for command in commands):
            shutil.copytree(model_directory, workspace / name)
    if any(command.startswith("serve ") for command in commands):
        # The real function blocks until an interrupt. tests/serving covers it.
        monkeypatch.setattr("indicator_bert.serving.server.run_server", lambda service, host, port: None)
    variables, namespace = {}, {}
    for block in read_blocks(page, "bash", "python"):
        if block.info == "python":
            exec(compile(block.content, f"{page.name}, block at line {block.map[0] + 1}", "exec"), namespace)
        else:
            run_shell_block(block, variables, cli)


@pytest.mark.parametrize("page", select_pages(read_cli_commands))
def test_command_lines_parse(page, cli, monkeypatch):
    for name in COMMANDS:
        monkeypatch.setattr(f"indicator_bert.cli.commands.{name}.run_command", lambda args: None)
    for arguments in read_cli_commands(page):
        result = cli(*arguments)
        assert result.status == 0, f"{shlex.join(arguments)}\n{result.err}"


def read_anchors(page):
    """Return the anchors that GitHub gives the headings of `page`."""
    headings = [text.content for tag, text in pairwise(parse_page(page)) if tag.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def read_relative_links(page):
    tokens = [child for token in parse_page(page) for child in token.children or ()]
    targets = [token.attrGet("href") or token.attrGet("src") for token in tokens]
    return [target for target in targets if target and "://" not in target]


def is_broken(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return not target.exists() or bool(anchor and anchor not in read_anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert [link for link in read_relative_links(page) if is_broken(link, page)] == []


def test_readme_links_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(read_relative_links(PAGES[0]))


def test_api_reference_is_current():
    generator = runpy.run_path(str(REPOSITORY / "scripts" / "generate_api_reference.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["format_page"](), "Run scripts/generate_api_reference.py."


def test_api_reference_has_every_public_name():
    assert {name.lower() for name in indicator_bert.__all__} <= read_anchors(REPOSITORY / "docs" / "api.md")

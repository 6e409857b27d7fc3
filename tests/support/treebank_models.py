"""Small models for the real parser libraries, trained from a Universal Dependencies treebank.

As a script, it trains a hazm model: python tests/support/treebank_models.py fa_perdt-ud-dev.conllu DIRECTORY
"""

import json
import sys
from importlib import import_module
from pathlib import Path


def read_blocks(conllu):
    return Path(conllu).read_text("utf-8").strip().split("\n\n")


def get_word_rows(block):
    return [cells for line in block.splitlines() if (cells := line.split("\t"))[0].isdigit()]


def get_text(block):
    return next(line.removeprefix("# text = ") for line in block.splitlines() if line.startswith("# text = "))


def train_spacy(blocks, directory, language, epochs):
    import spacy
    from spacy.tokens import Doc
    from spacy.training import Example

    spacy.util.fix_random_seed(0)
    nlp = spacy.blank(language)
    nlp.add_pipe("morphologizer")
    nlp.add_pipe("parser")
    examples = []
    for rows in map(get_word_rows, blocks):
        words = [row[1] for row in rows]
        heads = [int(row[6]) - 1 if row[6] != "0" else index for index, row in enumerate(rows)]
        deps = ["ROOT" if row[7] == "root" else row[7] for row in rows]
        gold = Doc(nlp.vocab, words, pos=[row[3] for row in rows], heads=heads, deps=deps)
        examples.append(Example(Doc(nlp.vocab, words), gold))
    nlp.initialize(lambda: examples)
    for batch in spacy.util.minibatch(examples * epochs, 8):
        nlp.update(batch)
    nlp.to_disk(directory)
    return directory


def train_hazm(blocks, directory, epochs):
    import hazm

    tagged = [[(row[1], row[3]) for row in get_word_rows(block)] for block in blocks]
    hazm.POSTagger().train(tagged, file_name=str(directory / "pos_tagger.model"), verbose=False, max_iteration=60)
    train_spacy(blocks, directory / "parser", "fa", epochs)
    return directory


def train_stanza(blocks, directory, steps):
    from stanza.utils.datasets import contract_mwt, prepare_tokenizer_data

    def write_split(name, split_blocks):
        conllu, text, labels, contractions = (
            str(directory / f"{name}.{kind}") for kind in ("conllu", "txt", "toklabels", "json")
        )
        Path(conllu).write_text("\n\n".join(split_blocks) + "\n\n", "utf-8")
        Path(text).write_text("\n\n".join(map(get_text, split_blocks)) + "\n\n", "utf-8")
        prepare_tokenizer_data.main([text, conllu, "-o", labels, "-m", contractions])
        contract_mwt.contract_mwt(conllu, f"{conllu}.contracted")
        return conllu, text, labels, contractions

    def train_processor(module, processor, *options):
        (directory / "fa" / processor).mkdir(parents=True)
        saved = ["--save_dir", str(directory / "fa" / processor), "--save_name", "tiny.pt", "--shorthand", "fa_tiny"]
        import_module(f"stanza.models.{module}").main([*saved, "--cpu", *map(str, options)])

    conllu, text, labels, _ = write_split("train", blocks)
    dev, dev_text, dev_labels, contractions = write_split("dev", blocks[:20])
    output_file = directory / "out.conllu"
    train_processor(
        "tokenizer", "tokenize", "--txt_file", text, "--label_file", labels, "--mwt_json_file", contractions,
        "--dev_txt_file", dev_text, "--dev_label_file", dev_labels, "--dev_conll_gold", dev,
        "--conll_file", output_file,
        "--steps", steps, "--eval_steps", steps, "--lang", "fa", "--batch_size", 8, "--lr0", 0.01,
        "--max_seqlen", 250,
    )  # fmt: skip
    files = ["--train_file", conllu, "--output_file", output_file]
    train_processor(
        "mwt_expander",
        "mwt",
        *files,
        "--eval_file",
        f"{dev}.contracted",
        "--gold_file",
        dev,
        "--dict_only",
        "--lang",
        "fa",
    )
    train_processor("lemmatizer", "lemma", *files, "--eval_file", dev, "--dict_only")
    small = "--no_pretrain --no_char --hidden_dim 64 --num_layers 1 --no_second_optim --optim adam --lr 0.01 --lang fa"
    # At their default sizes, the biaffine layers take most of the training time.
    small += " --deep_biaff_hidden_dim 48"
    for module, processor, size in (("tagger", "pos", 16), ("parser", "depparse", 300)):
        length = ["--max_steps", steps, "--eval_interval", steps, "--batch_size", size]
        train_processor(module, processor, *files, "--eval_file", dev, *small.split(), *length)
    packages = dict.fromkeys(["tokenize", "mwt", "lemma", "pos", "depparse"], "tiny")
    resources = {name: {"tiny": {}} for name in packages} | {"packages": {"default": packages}, "lang_name": "Persian"}
    (directory / "resources.json").write_text(json.dumps({"fa": resources}))
    return directory


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True)
    train_hazm(read_blocks(sys.argv[1]), Path(sys.argv[2]), epochs=8)

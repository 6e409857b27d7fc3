"""The word record that every parser returns, and the tag sets."""

import re
from collections.abc import Callable, Sequence
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from .example import InputError

# A half-space joins the parts of a Persian word, as a hyphen does in English.
WORD_PATTERN = re.compile(r"\w[\w\u0300-\u036f\u064b-\u0655]*+(?:[-\u200c]\w++)*+")
NOUNS = ("NOUN", "PROPN")
POS_TAGS = "X ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB".split()  # noqa: SIM905
# Universal Dependencies, then the further relations of spaCy's English models. The first stands for any other.
DEPENDENCY_TAGS = """
    dep acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj det discourse dislocated expl fixed
    flat goeswith iobj list mark nmod nsubj nummod obj obl orphan parataxis punct reparandum root vocative xcomp
    acomp agent attr auxpass csubjpass dative dobj intj meta neg npadvmod nsubjpass oprd pcomp pobj poss preconj
    predet prep prt quantmod relcl
""".split()  # noqa: SIM905


class Word(NamedTuple):
    """`text[start:end]`, with its universal part of speech. `head` indexes the text's words; -1 is none."""

    start: int
    end: int
    pos: str
    head: int = -1
    relation: str = ""


Parser = Callable[[Sequence[str]], list[list[Word]]]


def normalize_dependency_label(relation: str | None) -> str:
    """Return the label without its subtype: `compound:lvc` gives `compound`."""
    return (relation or "").partition(":")[0].lower()


def import_optional(module: str, package: str) -> ModuleType:
    """Import `module`, or raise `InputError` with the command that installs `package`."""
    # A plain import would make the library a requirement of every checkpoint.
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"This needs {package} ({error}). Install it: pip install {package}") from error

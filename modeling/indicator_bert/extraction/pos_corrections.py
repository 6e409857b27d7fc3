"""Context rules that correct textblob's part-of-speech tags, since its lexicon has one tag per word.

Only entity detection uses them. A checkpoint's features keep the uncorrected tags that it was trained on.
"""

import re

from ..model.syntax import NOUNS, Word

_DETERMINERS = {"a", "an", "the", "my", "your", "his", "its", "our", "their"}
_VERB_PREDECESSORS = {"which", "who", "i", "we", "they", "he", "she", "not", "n't"}
_PLURAL = re.compile(r"\w+[^\Wisu]s")
_FINITE_VERB = re.compile(r"is|was|has|are|were|had|have|\w+ed|\w+[^s]s")


def correct_pos_tags(words: list[Word], text: str) -> list[Word]:
    """Return `words` with nouns and verbs retagged according to their neighbours."""
    forms = [text[word.start : word.end].lower() for word in words] + ["", ""]
    tags = [word.pos for word in words] + ["", ""]
    for index, form in enumerate(forms):
        if form in _DETERMINERS:
            _tag_phrase_head(index + 1, forms, tags)
        elif index and tags[index] == "NOUN" and _is_verb(index, forms, tags):
            tags[index] = "VERB"
        elif tags[index] in ("VERB", "ADJ") and _is_noun(index, forms, tags):
            tags[index] = "NOUN"
    return [word._replace(pos=pos) for word, pos in zip(words, tags, strict=False)]


def _tag_phrase_head(start: int, forms: list[str], tags: list[str]) -> None:
    """Tag a noun in the phrase that follows a determiner, as in `the key was` or `a sharp pick`."""
    end = start
    while tags[end] in ("ADJ", "ADV"):
        end += 1
    if tags[end] == "VERB" and forms[end].endswith(("ed", "ing")) and tags[end + 1] in (*NOUNS, "ADJ"):
        return
    if tags[end] == "VERB" and not (end > start and _FINITE_VERB.fullmatch(forms[end])):
        tags[end] = "NOUN"
    elif end > start and tags[end] not in (*NOUNS, "NUM", "CCONJ") and forms[end] != ",":
        tags[end - 1] = "NOUN"


def _is_verb(index: int, forms: list[str], tags: list[str]) -> bool:
    """Detect the verb in `which cause` or `smoke causes cancer`. A compound seldom has a plural modifier."""
    if forms[index - 1] in _VERB_PREDECESSORS or tags[index - 1] == "AUX":
        return True
    has_object = forms[index + 1] in _DETERMINERS or tags[index + 1 + (tags[index + 1] in ("ADJ", "NUM"))] in NOUNS
    is_between_nouns = tags[index - 1] == "NOUN" and has_object
    return is_between_nouns and any(_PLURAL.fullmatch(form) for form in forms[index - 1 : index + 1])


def _is_noun(index: int, forms: list[str], tags: list[str]) -> bool:
    """Detect the noun in `from drinking.`, `a police chief of` or `the tea set was`, where a verb would not agree."""
    form, ends_phrase = forms[index], tags[index + 1] in ("PUNCT", "CCONJ") or forms[index + 1] == "of"
    if form.endswith("ed") or forms[index - 1] == "to":
        return False
    if tags[index - 1] == "DET":
        return forms[index + 1] == "of" and tags[index] == "VERB"
    if tags[index - 1] == "ADP":
        return ends_phrase and (tags[index] == "VERB" or forms[index + 1] in (".", "of"))
    if tags[index - 1] != "NOUN" or _PLURAL.fullmatch(forms[index - 1]) or form in ("full", "out"):
        return False
    is_before_verb = forms[index + 1] in ("is", "was", "are", "were", "has") or forms[index + 1].endswith("ed")
    return (ends_phrase or is_before_verb) and not _FINITE_VERB.fullmatch(form)

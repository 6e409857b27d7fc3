from itertools import compress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indicator_bert import InputError, read_examples
from indicator_bert.model.features import Featurizer
from support.tiny_models import FIRE, create_model

TOKENIZERS = ["bert", "roberta", "xlm-roberta"]


def featurize(encoder, record, **config_values):
    """The features, and a function that gives the text under one of their masks, without spaces."""
    model = create_model(encoder, **config_values)
    tokenizer = model.load_tokenizer()
    [row] = Featurizer(model.config, tokenizer.backend_tokenizer)(read_examples([record]))

    def decode_mask(mask="input_ids"):
        ids = row["input_ids"] if mask == "input_ids" else list(compress(row["input_ids"], row[mask]))
        return tokenizer.decode(ids).replace(" ", "").lower()

    return row, decode_mask


def test_the_input_is_the_marked_sentence_and_then_the_indicator_sequence(encoder):
    row, decode_mask = featurize(encoder, FIRE)
    assert decode_mask() == "[cls]the@fire@wascausedby#fuel#.[sep]fire#wascausedby$fuel[sep]"
    assert decode_mask("indicator_mask") == "fire#wascausedby$fuel"
    assert decode_mask("token_type_ids") == "fire#wascausedby$fuel[sep]"
    assert (row["indicator_spans"], row["windowed"]) == ([(9, 12), (13, 19), (20, 22)], False)


@pytest.mark.parametrize(
    ("indicator", "expected"),
    [("none", "[cls]the@fire@wascausedby#fuel#.[sep]"), ("only", "[cls]fire#wascausedby$fuel[sep]")],
)
def test_either_segment_can_be_omitted(encoder, indicator, expected):
    assert featurize(encoder, FIRE, indicator=indicator)[1]() == expected


@pytest.mark.parametrize("architecture", TOKENIZERS)
def test_markers_and_special_tokens_in_the_text_stay_text(get_encoder, architecture):
    encoder = get_encoder(architecture)
    row, decode_mask = featurize(encoder, "# $ @ < [SEP] </s> <pad> 😀 The <e1>potter</e1>'s @ <e2>wheel</e2> # [MASK]")
    assert (decode_mask("head_mask"), decode_mask("tail_mask")) == ("@potter@", "#wheel#")
    tokenizer = create_model(encoder).load_tokenizer()
    special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    plain = featurize(encoder, FIRE)[0]
    assert [id_ for id_ in row["input_ids"] if id_ in special] == [id_ for id_ in plain["input_ids"] if id_ in special]


def test_nested_entities_keep_their_own_spans(encoder):
    record = {"text": "The oak table fell", "head": {"start": 4, "end": 7}, "tail": {"start": 4, "end": 13}}
    _, decode_mask = featurize(encoder, record, labels=["a", "b"])
    assert (decode_mask("head_mask"), decode_mask("tail_mask")) == ("@oak@", "#@oak@table#")


@pytest.mark.parametrize("architecture", TOKENIZERS)
def test_a_window_keeps_entities_that_come_after_600_words(get_encoder, architecture):
    row, decode_mask = featurize(get_encoder(architecture), "water " * 600 + FIRE)
    assert (len(row["input_ids"]), row["windowed"]) == (128, True)
    assert "waterthe@fire@wascausedby#fuel#." in decode_mask()
    assert (decode_mask("head_mask"), decode_mask("tail_mask")) == ("@fire@", "#fuel#")


def test_distant_entities_keep_their_context_and_the_middle_is_truncated(encoder):
    filler = "was in " * 150
    row, decode_mask = featurize(encoder, f"Old <e1>fire</e1> left {filler} bottle {filler} hot <e2>fuel</e2> again")
    assert len(row["input_ids"]) == 128
    assert "old@fire@left" in decode_mask() and "hot#fuel#again" in decode_mask() and "bottle" not in decode_mask()
    assert decode_mask("indicator_mask").startswith("fire#") and decode_mask("indicator_mask").endswith("$fuel")


@pytest.mark.parametrize(
    ("context", "sentence"),
    [(0, "@fire@wasby#fuel#"), (2, "inthe@fire@wasby#fuel#."), (9, "waterwasinthe@fire@wasby#fuel#.")],
)
def test_context_tokens_bound_the_sentence_around_the_pair_and_leave_the_indicator(encoder, context, sentence):
    _, decode_mask = featurize(encoder, "Water was in the <e1>fire</e1> was by <e2>fuel</e2>.", context_tokens=context)
    assert decode_mask() == f"[cls]{sentence}[sep]fire#wasby$fuel[sep]"
    assert (decode_mask("head_mask"), decode_mask("tail_mask")) == ("@fire@", "#fuel#")


def test_context_tokens_keep_the_offsets_of_learned_indicators(encoder):
    row, _ = featurize(encoder, "water " * 50 + FIRE, indicator="learned", context_tokens=1)
    assert list(compress(row["token_ends"], row["indicator_mask"])) == [312, 319, 322]


def test_context_tokens_also_bound_entities_that_are_too_far_apart(encoder):
    text = f"water in <e2>fire</e2> {'was in ' * 150} <e1>fuel</e1> by water"
    row, decode_mask = featurize(encoder, text, indicator="none", context_tokens=1)
    assert len(row["input_ids"]) == 128
    assert decode_mask().startswith("[cls]in@fire@was") and decode_mask().endswith("in#fuel#by[sep]")


def test_an_entity_longer_than_the_window_does_not_displace_the_other(encoder):
    row, decode_mask = featurize(encoder, f"<e1>{'water ' * 300}</e1> in <e2>fuel</e2>")
    assert len(row["input_ids"]) == 128
    assert decode_mask("tail_mask") == "#fuel#" and decode_mask("head_mask").count("@") == 2


@pytest.mark.parametrize("architecture", TOKENIZERS)
def test_arabic_letter_forms_and_direction_marks_give_the_same_input(get_encoder, architecture):
    persian = {"language": "fa", "indicator": "none"}
    clean = featurize(get_encoder(architecture), "<e1>کتاب</e1> علی در <e2>کیف</e2> بود", **persian)[0]
    typed = featurize(get_encoder(architecture), "<e1>كتاب</e1> ع\u200fلي در <e2>كيف</e2> بود", **persian)[0]
    assert typed == clean


def test_types_go_into_the_markers_and_are_then_required(encoder):
    typed = 'The <e1 type="HOT_THING">fire</e1> was caused by <e2 type="Oil">fuel</e2>.'
    _, decode_mask = featurize(encoder, typed, type_pairs=[["HOT_THING", "Oil"]])
    assert (decode_mask("head_mask"), decode_mask("tail_mask")) == ("@*hotthing*fire@", "#*oil*fuel#")
    with pytest.raises(InputError, match="It knows: HOT_THING, Oil"):
        featurize(encoder, FIRE, type_pairs=[["HOT_THING", "Oil"]])


@pytest.mark.parametrize("architecture", TOKENIZERS)
def test_each_subword_gets_the_part_of_speech_of_its_word(get_encoder, architecture):
    model = create_model(get_encoder(architecture), syntax_embedding=True, indicator="none")
    tokenizer = model.load_tokenizer()
    batch = model.featurize(["The <e1>thunderstorm</e1> was in the <e2>valley</e2>"], tokenizer)

    def decode_pos(pos):
        ids = batch["input_ids"][batch["pos_ids"] == model.config.pos_tags.index(pos) + 1]
        return tokenizer.decode(ids).replace(" ", "").lower()

    assert [decode_pos(pos) for pos in ("NOUN", "VERB", "ADP", "DET")] == ["thunderstormvalley", "was", "in", "thethe"]


@pytest.fixture(scope="module")
def featurizer(encoder):
    model = create_model(encoder)
    return Featurizer(model.config, model.load_tokenizer().backend_tokenizer)


phrases = st.lists(
    st.sampled_from(["The", "the", "a", "Smoke", "causes", "in", "old", "'s", "n't", " ", " ", " ", "-"])
)


@given(phrases, phrases, phrases)
def test_tagging_only_the_gap_gives_the_features_of_tagging_the_whole_text(featurizer, before, between, after):
    before, between, after = map(" ".join, (before, between, after))
    examples = read_examples([f"{before}<e1>rain</e1>{between}<e2>a</e2>{after}"])
    assert featurizer(examples) == featurizer(examples, featurizer.parse([examples[0].text]))

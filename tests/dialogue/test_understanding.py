"""Rule-based understanding. The sentences and their labels were written by a model."""

import json
import os
import runpy
from pathlib import Path

import numpy as np
import pytest

from anypref.conversation.heard import Context
from anypref.conversation.lexicon import Lexicon
from anypref.conversation.understanding import MAX_CHARACTERS, understand
from anypref.errors import AnyprefError

FOODS = "Chinese,Thai,Indian,Italian,Greek,French,north american,modern european,european,seafood"
RESTAURANTS = Lexicon(
    {
        "food": [*FOODS.split(","), "british", "english", "Crêpes"],
        "area": ["north", "south", "east", "west", "centre"],
        "pricerange": ["cheap", "moderate", "expensive"],
    },
    ["name", "address", "phone", "postcode", "signature", "introduction"],
    ["The Jade Chinese Kitchen", "St. Olaf's Grill", "Ask Restaurant", "Bo Bo East", "Bo Bo West"],
    unserved={("food", "english")},
)
LAPTOPS = Lexicon(
    {
        "brand": ["Acme", "Borealis"],
        "screenSize": ["13", "15.6"],
        "RAM": ["8 GB", "16 GB"],
        "usb_ports": ["1", "2", "4"],
        "touchscreen": ["Yes", "No"],
        "colour": ["black", "grey"],
    },
    ["model_name", "battery life", "price"],
    ["Zephyr 3"],
)


def said(text, lexicon=RESTAURANTS, context=None):
    """In short: slot=value, slot=* for "don't care", -refused, ~checked, !unknown, ?asked, @name"""
    heard = understand(text, lexicon, context)
    return {
        *(f"{slot}={value or '*'}" for slot, value in heard.values.items()),
        *(f"-{value}" for _, value in heard.refused),
        *(f"~{value}" for value in heard.checks.values()),
        *(f"!{word}" for word in heard.unknown.values()),
        *(f"?{item}" for item in heard.requests),
        *(f"@{name}" for name in heard.names),
    }


def cases(table):
    rows = [line.strip().rpartition(" ->") for line in table.strip().splitlines()]
    pairs = [(text, {*filter(None, map(str.strip, labels.split(";")))}) for text, _, labels in rows]
    return pytest.mark.parametrize(("text", "expected"), pairs, ids=[text for text, _ in pairs])


@cases("""
    CHEAP, thai; NORTH!!! -> pricerange=cheap; food=Thai; area=north
    somewhere inexpensive downtown -> pricerange=cheap; area=centre
    a mid-range sea food spot in the city center -> pricerange=moderate; food=seafood; area=centre
    dishes from Greece, on the western side -> food=Greek; area=west
    crepes -> food=Crêpes
    English cooking -> food=british
    I fancy Thai -> food=Thai
    a fancy Thai place -> food=Thai; pricerange=expensive
    my budget is moderate -> pricerange=moderate
    I don't want to spend a lot of money -> pricerange=cheap
    we're on a budget -> pricerange=cheap
    North American grub -> food=north american
    north american in the south -> food=north american; area=south
    in the north, american -> area=north; food=north american
    modern European for us -> food=modern european
    chineese in the nroth, cheep -> food=Chinese; area=north; pricerange=cheap
    an expnsive itallian resturant -> pricerange=expensive; food=Italian
    moderatly priced, in the cetnre -> pricerange=moderate; area=centre
    wahts the adress and phoen numbr -> ?address; ?phone
    is that worth a green dress for the youth ->
    at least the best wait was extensive ->
    that could cheat my mouth ->
    there are a lot ->
    I'll ask my friend ->
    not Chinese -> -Chinese
    I don't want Chinese or Thai -> -Chinese; -Thai
    I don’t really feel like Indian tonight, maybe Greek -> -Indian; food=Greek
    not the south but the east -> -south; area=east
    Thai instead of Indian -> food=Thai; -Indian
    anything but French -> -French
    any food except French -> -French
    that's too expensive -> -expensive
    no, the north -> area=north
    no I want Thai -> food=Thai
    why not Thai -> food=Thai
    I wouldn't mind Thai -> food=Thai
    Greek. Actually, make that French -> food=French
    if you don't have Greek, then French -> food=French
    any area, any price -> area=*; pricerange=*
    any area or price range -> area=*; pricerange=*
    Thai, anywhere -> food=Thai; area=*
    is there anywhere that does Thai -> food=Thai
    I don't care about the price as long as it's Thai -> pricerange=*; food=Thai
    cuisine and location are not important -> food=*; area=*
    we don't much mind where we go -> area=*
    the food doesn't matter, nor does the area -> food=*; area=*
    money is no object -> pricerange=*
    any budget -> pricerange=*
    not fussy about which part of town -> area=*
    do you have any cheap places -> pricerange=cheap
    I could do with some food in this area ->
    telephone and zip code please -> ?phone; ?postcode
    where is it and how much does it cost -> ?address; ?pricerange
    which part of town is that in -> ?area
    what cuisine is it -> ?food
    how can I call them -> ?phone
    how expensive is it -> ?pricerange
    what is it called -> ?name
    what are they known for -> ?signature
    I don't need the address, only the number -> ?phone
    thanks for the address ->
    there must be a number of places ->
    the postcode of a cheap one in the east -> ?postcode; pricerange=cheap; area=east
    is it cheap? -> ~cheap
    do they serve Thai food -> ~Thai
    is there a cheap one? -> pricerange=cheap
    phone for the jade chinese kitchen -> ?phone; @The Jade Chinese Kitchen
    is st olafs in the north -> ~north; @St. Olaf's Grill
    What about St. Olaf's Grill? -> @St. Olaf's Grill
    bo bo west's address -> ?address; @Bo Bo West
    where is bo bo -> ?address; @Bo Bo East; @Bo Bo West
    cheap Martian food -> pricerange=cheap; !martian
    a Swedish place -> !swedish
    a Tibetan restaurant -> !tibetan
    some decent food ->
""")
def test_a_line_by_itself(text, expected):
    assert said(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "I don't care",
        "dont care",
        "i realy dont mind",
        "It doesn't matter.",
        "doesnt mater",
        "any",
        "Anything is fine",
        "whatever",
        "either one",
        "no preference",
        "I have no strong preference",
        "surprise me",
        "up to you",
        "no",
        "I'm not picky",
        "anywhere",
        "any will do",
        "you choose",
        "not bothered",
        "nothing in particular",
        "idc",
        "all the same to me",
        "any place",
        "any part",
        "no specific kind",
        "I don't know",
        "what do you recommend?",
    ],
)
def test_dont_care_goes_to_the_slot_just_asked_about(text):
    assert said(text, context=Context(asked=("area",))) == {"area=*"}


@cases("""
    the price doesn't matter -> pricerange=*
    I don't care, so long as it is cheap -> area=*; pricerange=cheap
    the middle -> area=centre
    are there any? ->
    anything else? ->
    no, goodbye ->
""")
def test_other_answers_to_a_question_about_the_area(text, expected):
    assert said(text, context=Context(asked=("area",))) == expected


@cases("""
    yep -> food=Thai
    that's right, and cheap -> food=Thai; pricerange=cheap
    nope ->
    that's not right ->
    no, Greek -> food=Greek
    yes, well, Greek really -> food=Greek
    I don't mind -> food=*
""")
def test_answers_to_a_confirmation(text, expected):
    assert said(text, context=Context(confirming={"food": "Thai"})) == expected


@pytest.mark.parametrize(
    ("act", "lines"),
    {
        "other": "anything else?|Is there another one|got any others|somewhere different|next"
        "|what else is there|not that one|I've been there|more options|anythng else"
        "|I don't like it",
        "bye": "goodbye|Good-bye!|bye bye|that's all|that will be all, thanks|quit|nothing else",
        "hello": "hi|Hello there|good evening",
        "thanks": "thanks|thank you so much|cheers|thnaks",
        "restart": "start over|let's begin again|restart",
        "repeat": "pardon?|say that again|what?",
        "yes": "yes|Yeah.|ok sure|correct",
        "no": "no|Nope!|no thanks|not really",
    }.items(),
)
def test_acts(act, lines):
    for line in lines.split("|"):
        acts = understand(line, RESTAURANTS).acts
        assert act in acts, line
        assert not acts & ({"other", "bye", "restart"} - {act}), line


@cases("""
    a gray Acme with 16GB -> colour=grey; brand=Acme; RAM=16 GB
    15.6 inch, two usb ports -> screenSize=15.6; usb_ports=2
    a screen size of 13 -> screenSize=13
    8 gigs of memory -> RAM=8 GB
    I need 2 for the office, or just one ->
    with a touchscreen -> touchscreen=Yes
    without a touch screen -> touchscreen=No
    I don't need a touchscreen -> touchscreen=*
    does it have a touchscreen -> ~Yes
    any manufacturer -> brand=*
    how many ports does it have -> ?usb_ports
    what's the battery like, and how much is the zephyr -> ?battery life; ?price; @Zephyr 3
    cheap Thai downtown, and the phone number ->
    such is life ->
""")
def test_another_table_needs_no_rules_of_its_own(text, expected):
    assert said(text, LAPTOPS) == expected


def test_short_answers_mean_the_column_that_was_asked_about():
    assert said("four", LAPTOPS, Context(("usb_ports",))) == {"usb_ports=4"}
    assert said("the other one", LAPTOPS, Context(("usb_ports",))) == set()
    assert said("no", LAPTOPS, Context(("touchscreen",))) == {"touchscreen=No"}


def test_a_second_choice_is_kept_apart():
    heard = understand("Thai or else Greek", RESTAURANTS)
    assert (heard.values, heard.backups) == ({"food": "Thai"}, [("food", "Greek")])


@pytest.mark.parametrize("text", ["", " \t\n", "?!", "qwfp", "\x00\x1b[2J", "北京 🍜", "V C N"])
def test_noise_says_nothing(text):
    assert not any(vars(understand(text, RESTAURANTS, Context(("food",)))).values())


def test_a_line_has_a_limit():
    assert said("not the " * (MAX_CHARACTERS // 8 - 1) + "north") == {"-north"}
    with pytest.raises(AnyprefError, match="the most is 2,000"):
        understand("a" * (MAX_CHARACTERS + 1), RESTAURANTS)


def test_woz():
    data = Path(os.environ.get("ANYPREF_TEST_DATA", "missing")) / "woz2"
    if not data.exists():
        pytest.skip("ANYPREF_TEST_DATA is not set")
    benchmark = runpy.run_path(Path(__file__).parents[2] / "benchmarks/dialogue_understanding.py")
    ontology = json.loads((data / "ontology_dstc2_en.json").read_text())
    ontology["informable"].pop("request")
    lexicon = Lexicon(ontology["informable"], ontology["requestable"])
    dialogues = json.loads((data / "woz_validate_en.json").read_text())
    totals = np.sum([benchmark["counts"](entry["dialogue"], lexicon) for entry in dialogues], 0)
    assert (benchmark["f1"](totals) >= [0.88, 0.90]).all()

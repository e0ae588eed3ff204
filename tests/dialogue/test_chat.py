"""Conversations. Most are with a random network, since they must go well under any policy."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
from untrained import prepared, untrained_model

import anypref
from anypref.agent.agent import Agent
from anypref.agent.files import save_agent
from anypref.agent.selection import Policies, PolicyRow, Selection
from anypref.errors import AnyprefError
from anypref.store.folder import Origin, RunFolder

MARKUP = "[bold]Den[/bold] <b>&"
COLUMNS = ("name", "food", "area", "price", "address", "phone", "openingHours")
TABLE = [
    ("Lotus Court", "Thai", "north", "cheap", "1 Elm Way", "555 0101", "9 to 5"),
    ("Lotus Pier", "thai", "north", "cheap", "2 Elm Way", "", "noon to 10"),
    ("Orchid", "Thai", "south", "expensive", "3 Elm Way", "555 0103", ""),
    ("Vesuvio", "Italian", "north", "cheap", "4 Elm Way", "555 0104", ""),
    ("Vesuvio", "Italian", "south", "moderate", "5 Elm Way", "555 0105", ""),
    (MARKUP, "Greek", "south", "cheap", "6 Elm\nWay", "555 0106", ""),
]


def make_run(folder, table, env_args=(), source="restaurant-dialogue", **settings):
    """As `untrained_run`, less the measuring, which would compile the simulated user."""
    env_args = {"database": table, **dict(env_args)} if table else {}
    task, settings = prepared(source, {"env_args": env_args, **settings})
    run = RunFolder(folder / "run")
    run.start(Origin.new(source, source, settings))
    row = PolicyRow(
        condition=(0.5, 0.5, 0),
        returns=(-6, 18),
        stderr=(0, 0),
        episodes=1,
        unfinished=0,
    )
    measured = Selection(Policies.read([row], 2, folder), "measured", "direct", False)
    save_agent(Agent(untrained_model(task.spec, settings), measured, settings.gamma), run.agent)
    return run.path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    table = [dict(zip(COLUMNS, row, strict=True)) for row in TABLE]
    slots = {"search_columns": "food,area,price"}
    return make_run(tmp_path_factory.mktemp("chat"), table, slots)


@pytest.fixture(scope="module")
def opened(run):
    return anypref.chat(run, [0.3, 0.7])


@pytest.fixture
def talk(opened):
    opened.restart()
    return opened


def tell(talk, line):
    """The reply to `line`, once all confirmations are agreed to and all questions shrugged off."""
    reply = talk.say(line)
    for _ in range(8):
        if not (reply.action or "").startswith(("confirm", "request")):
            return reply
        reply = talk.say("yes" if reply.action.startswith("confirm") else "I don't mind")
    raise AssertionError("The questions never end.")


def test_a_whole_conversation(talk):
    assert "kind of food, area or price range" in talk.greeting
    offer = tell(talk, "Cheap Thai in the north, please")
    assert offer.text.startswith("How about Lotus Court? It serves Thai food, is in the north")
    assert offer.venue["phone"] == "555 0101"
    assert talk.say("number and opening hours?").text == (
        "The opening hours of Lotus Court are 9 to 5. Its phone number is 555 0101."
    )
    assert talk.say("anything else?").venue["name"] == "Lotus Pier"
    assert talk.say("phone").text == "The phone number of Lotus Pier is not available."
    assert talk.say("is it expensive?").text == "No. Lotus Pier is cheap."
    assert "1 Elm Way" in talk.say("where is the first one? I mean its address").text
    assert talk.say("thanks").action == "more"
    assert talk.say("no").done and talk.done
    with pytest.raises(AnyprefError, match="has ended"):
        talk.say("hello")
    talk.restart()
    assert talk.beliefs["wanted"] == {} and not talk.done


@pytest.mark.parametrize("lines", [["the address of a Greek place"], ["address?", "Greek"]])
def test_a_question_before_the_offer_is_answered_with_it(talk, lines):
    for line in lines[:-1]:
        assert "once we have a match" in talk.say(line).text
    reply = tell(talk, lines[-1])
    assert reply.venue["food"] == "Greek" and "Its address is 6 Elm" in reply.text
    assert talk.beliefs["requests"] == []


def test_no_match_says_what_was_sought_and_can_be_relaxed(talk):
    reply = tell(talk, "Greek in the north, and its phone number")
    assert "nothing that serves Greek food and is in the north" in reply.text
    assert "one if you don't mind about the area" in reply.text and reply.venue is None
    assert "555 0106" in tell(talk, "yes please").text
    assert "I have Thai, Italian and Greek" in tell(talk, "start over. Swedish").text


def test_running_out_of_alternatives_offers_a_wider_search(talk):
    tell(talk, "expensive Thai")
    assert "I found only Orchid" in talk.say("another one").text
    assert tell(talk, "ok").venue["name"] == "Lotus Court"


def test_refusals_hold_until_they_are_lifted(talk):
    assert tell(talk, "cheap, north, anything but Thai").venue["name"] == "Vesuvio"
    assert "leaving out Thai" in talk.say("something else").text
    assert tell(talk, "Thai after all").venue["name"] == "Lotus Court"
    assert tell(talk, "not Lotus Court").venue["name"] == "Lotus Pier"
    assert tell(talk, "any price, but a different area").venue["name"] == "Orchid"


def test_a_second_choice_serves_when_the_first_finds_nothing(talk):
    assert tell(talk, "Greek or Italian in the north").venue["address"] == "4 Elm Way"


def test_refusing_a_venue_that_was_looked_up_by_name_begins_a_search(talk):
    talk.say("Orchid")
    assert tell(talk, "not Orchid").venue["name"] == "Lotus Court"


def test_too_expensive_rules_out_the_price_on_offer(talk):
    tell(talk, "moderately priced Italian")
    assert tell(talk, "that's too expensive").venue["price"] == "cheap"


def test_someone_who_minds_nothing_is_asked_for_nothing(talk):
    assert not talk.say("just give me any restaurant").action.startswith("request")
    assert talk.beliefs["wanted"] == {"food": None, "area": None, "price": None}


def test_a_name_that_the_table_lacks_gets_no_other_venue_s_number(talk):
    tell(talk, "Greek")
    reply = talk.say("What is the number for the Ritz?")
    assert "nothing called Ritz" in reply.text and "555" not in reply.text


def test_a_name_is_the_subject_for_one_turn(talk):
    assert "Lotus Court and Lotus Pier" in talk.say("the phone number for Lotus").text
    assert "not available" in talk.say("lotus pier").text
    assert "555 0105" in talk.say("the number of Vesuvio in the south").text
    tell(talk, "Greek")
    assert "555 0106" in talk.say("phone").text


@pytest.mark.parametrize("line", ["flurb", "\x00\x1b[2J", "🍜", "can you get me a taxi", ""])
def test_a_line_that_says_nothing_changes_nothing(talk, line):
    offer, before = tell(talk, "Italian"), talk.beliefs
    reply = talk.say(line)
    assert ("didn't understand" in reply.text) == bool(line)
    assert reply.action is None and talk.beliefs == before
    assert talk.say("phone").venue == offer.venue


def test_any_lines_in_any_order_leave_a_working_search(talk):
    lines = "Thai|Greek|not Italian|north|not south|cheap|any price|yes|no|ok|thanks|any|phone|hi"
    lines += (
        "|anything else|Orchid|not Orchid|is it cheap|Martian food|other area|go back|what food"
    )
    rng = np.random.default_rng(0)
    for _ in range(25):
        talk.restart()
        for line in rng.choice(lines.split("|"), 12):
            reply = talk.say(line)
            assert reply.text
            if reply.done:
                assert line in ("no", "thanks")
                break
            if reply.action in ("offer", "alternative") and reply.venue:
                cells = {key: cell.lower() for key, cell in reply.venue.items()}
                wanted, refused = talk.beliefs["wanted"], talk.beliefs["refused"]
                assert all(cells[slot] == value.lower() for slot, value in wanted.items() if value)
                assert not {*cells.values()} & {value.lower() for value in refused}
        else:
            assert tell(talk, "Greek, south, cheap").venue["name"] == MARKUP


def test_the_policy_chooses_among_the_actions_that_make_sense(talk, monkeypatch):
    names = talk._system.action_names
    for favourite, action, overruled in [
        ("confirm food", "confirm food", None),
        ("request price", "request price", None),
        ("request food", "request area", "request food"),  # which was just typed
    ]:
        liking = 1 + np.array([name == favourite for name in names])
        monkeypatch.setattr(talk.agent, "act", lambda o, w, masks, s=liking: (masks * s).argmax(1))
        talk.restart()
        reply = talk.say("Thai")
        assert (reply.action, reply.overruled) == (action, overruled)


def test_weights_change_the_prediction_and_not_the_beliefs(run):
    first, second = (anypref.chat(run, [1, 0]) for _ in range(2))
    for one in first, second:
        tell(one, "Greek")
    second.weights = {"brevity": 0, "success": 2}
    assert second.weights == {"brevity": 0, "success": 1}
    replies = first.say("phone"), second.say("phone")
    assert replies[0].text == replies[1].text and replies[0].predicted != replies[1].predicted
    with pytest.raises(AnyprefError, match="brevity"):
        second.weights = [1, -1]


@pytest.mark.slow
def test_another_kind_of_table_with_an_agent_that_predicts_nothing(tmp_path):
    table = [
        {"name": f"Inn {letter}", "stars": 3 + i % 2, "parking": ["no", "yes"][i // 2], "fee": i}
        for i, letter in enumerate("QRST")
    ]
    slots = {"search_columns": "stars,parking"}
    talk = anypref.chat(make_run(tmp_path, table, slots, algorithm="naive"))
    reply = tell(talk, "four stars with parking. How much is it?")
    assert reply.text == "How about Inn T? It has 4 stars and has parking. Its fee is 3."
    assert reply.predicted is None


def test_the_command(run, cli, monkeypatch):
    typed = (
        "\ufeffwhere is Orchid\r\n/weights 1,-1\n/weights success=3,brevity=1\n/beliefs\n/what\n"
    )
    typed += f"{'x' * 3000}\nphone\n/restart\nwhere is bold den bold b and\nbye\nnever read\n"
    stdin = io.TextIOWrapper(io.BytesIO(b"\xff\xfe\n" + typed.encode()), "utf-8")
    monkeypatch.setattr("sys.stdin", stdin)
    result = cli("chat", run, "--weights", "1", "1")
    assert result.returncode == 0 and stdin.read() == "never read\n"
    for text in "didn't understand", "3 Elm Way", "555 0103", "action     answer", "predicted ":
        assert text in result.stdout
    assert "[bold]Den[/bold] <b>& is 6 Elm Way" in result.stdout
    for text in "brevity 0.5, success 0.5", "error: ", "brevity 0.25, success 0.75", "2,000":
        assert text in result.stderr


def test_json_lines_a_choice_and_the_end_of_input(run, cli, monkeypatch, tmp_path):
    anypref.load(run).choose("success", confirm=False).save(tmp_path / "choice.json")
    monkeypatch.setattr("sys.stdin", io.StringIO("Orchid's address"))
    result = cli("chat", run, "--choice", tmp_path / "choice.json", "--json")
    greeting, reply = map(json.loads, result.stdout.splitlines())
    assert result.returncode == 0 and greeting["action"] is None
    assert reply["venue"]["address"] == "3 Elm Way" and reply["beliefs"]["venue"] == "Orchid"


def test_ctrl_c_leaves_no_traceback(run, cli, monkeypatch):
    class Interrupting(io.StringIO):
        def readline(self):
            raise KeyboardInterrupt

    monkeypatch.setattr("sys.stdin", Interrupting())
    result = cli("chat", run)
    assert result.returncode == 130 and result.stderr.endswith("Interrupted.\n")


def test_mistakes_are_named(run, cli, tmp_path):
    other = make_run(tmp_path, None, source="deep-sea-treasure")
    for arguments, message in [
        ([other], "learned on deep-sea-treasure, so it is not a dialogue run"),
        ([run, "--weights", "1"], "brevity, success"),
        ([run, "--weights", "1,1", "--importance", "1,1"], "only one of"),
    ]:
        result = cli("chat", *arguments)
        assert result.returncode == 2 and message in result.stderr


def finds_every_goal(talk, venues, slots):
    for venue in venues:
        talk.restart()
        reply = tell(talk, f"I'd like {' '.join(venue[slot] for slot in slots)}, and the address")
        assert [reply.venue[slot] for slot in slots] == [venue[slot] for slot in slots]
        assert reply.venue["address"] in reply.text
        assert talk.say(f"where is {venue['name']}?").venue["name"] == venue["name"]
        assert talk.say("thanks, bye").done


@pytest.mark.slow
def test_a_trained_policy_finds_every_restaurant(trained):
    talk = anypref.chat(trained("dialogue"))
    domain = talk._system.domain
    venues = [dict(zip(domain.items, row, strict=True)) for row in domain.venues]
    finds_every_goal(talk, venues, domain.slots)


@pytest.mark.slow
def test_every_cambridge_restaurant_is_found(tmp_path):
    path = Path(os.environ.get("ANYPREF_TEST_DATA", "missing")) / "multiwoz/restaurant_db.json"
    if not path.exists():
        pytest.skip("ANYPREF_TEST_DATA is not set")
    talk = anypref.chat(make_run(tmp_path, str(path)))
    finds_every_goal(talk, json.loads(path.read_text()), ("pricerange", "food", "area"))

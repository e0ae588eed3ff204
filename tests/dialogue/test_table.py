"""A user's own table, as people save it."""

import csv
import json

import pytest
from workbooks import workbook

from anypref.envs.dialogue.domain import ANY, BLANK
from anypref.envs.dialogue.env import RestaurantDialogue
from anypref.errors import AnyprefError

CLEAN = """name,food,area,phone
Café Ash,Pies,North,0123
"Birch, The",Pies,South,0456
Cedar,Soup,South,
"""
VENUES = (
    ("South", "Pies", "Birch, The", "0456"),
    ("South", "Soup", "Cedar", ""),
)
SEMICOLONS = CLEAN.replace(",", ";").replace('"Birch; The"', "Birch, The")
OBJECTS = [
    {"name": "Café Ash", "food": "Pies", "area": "North", "phone": "0123", "at": [52.2, 0.1]},
    {"name": "Birch, The", "food": "Pies", "area": "South", "phone": "0456", "id": 7},
    {"Name": "Cedar", "food": "Soup", "area": "South", "phone": None},
]


@pytest.fixture
def read(tmp_path):
    def run(content, name="venues.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return RestaurantDialogue(database=path, **options)

    return run


def test_a_clean_table(read):
    domain = read(CLEAN).domain
    assert domain.items == ("area", "food", "name", "phone") and domain.venues[1:] == VENUES
    assert domain.values == (("North", "South"), ("Pies", "Soup"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "Our venues, spring list;;;\n;;;\n" + SEMICOLONS + ";;;\n3 venues;;;\n",
        "Exported by,Sam\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",,\n").replace(",Pies,", ", Pies ,"),
        CLEAN.replace("South,\n", "South,N/A\n").replace("é", "e\u0301"),
        CLEAN + CLEAN,
        CLEAN + "Total,,,579\n",
    ],
)
def test_untidy_csv_gives_the_same_domain(read, text):
    assert read(text).domain == read(CLEAN).domain


def test_json_and_rows_give_the_same_domain(read):
    assert read(json.dumps(OBJECTS), "venues.json").domain == read(CLEAN).domain
    assert RestaurantDialogue(database=OBJECTS).domain == read(CLEAN).domain


def test_a_workbook_gives_the_same_domain(read):
    rows = [["Our venues"], [], *csv.reader(CLEAN.splitlines())]
    book = workbook(Notes=[["Checked", "in May"]], Venues=rows)
    assert read(book, "venues.xlsx").domain == read(CLEAN).domain


def test_commas_in_cells_do_not_outvote_the_separator(read):
    rows = "".join(f"H{i};{i % 2};1 High St, Old Town, Leeds, UK\n" for i in range(9))
    domain = read("Hotels, 2025\nhotel;stars;address\n" + rows, name_column="hotel").domain
    assert domain.slots == ("stars",) and len(domain.venues) == 9


def test_named_columns_numbers_blanks_case_and_shared_names(read):
    text = "Hotel,Stars,Old Town,Web\nIbex,3,YES,a\nIbex,4,yes,b\nLynx,,no,c\n"
    env = read(text, name_column="hotel", search_columns="stars, old town", request_columns=[])
    assert env.domain.items == ("Stars", "Old Town", "Hotel")
    assert env.domain.values == (("3", "4"), ("no", "YES"))
    assert env.domain.codes.tolist() == [[0, 1], [1, 1], [BLANK, 0]]
    assert env.domain.names == ("Ibex", "Ibex", "Lynx")
    assert RestaurantDialogue(**json.loads(json.dumps(env.saved_args))).domain == env.domain
    # Only one goal matches two or three venues here, so the others count too.
    goals = {(0, 1), (1, 1), (0, ANY), (1, ANY), (ANY, 0), (ANY, 1)}
    assert set(map(tuple, env.goals.tolist())) == goals


def test_spellings_of_one_value_are_merged():
    spellings = ["Chef's", "chef’s.", "ＣＨＥＦ'S", 4, "4.0", "4.5", "4.000"]
    rows = [{"name": i, "area": area} for i, area in enumerate(spellings)]
    assert RestaurantDialogue(database=rows).domain.values == (("4", "4.000", "4.5", "Chef's"),)


def test_columns_whose_values_repeat_are_searched():
    rows = [{"name": i, "size": i % 2, "hue": i % 3, "code": -i, "kind": "hat"} for i in range(9)]
    domain = RestaurantDialogue(database=rows).domain
    assert domain.slots == ("hue", "size") and domain.items[2:] == ("name", "code")


def test_only_a_column_of_cuisines_gains_unserved_values():
    rows = [{"name": "A", "style": "Thai", "food": "hay"}]
    domain = RestaurantDialogue(database=rows, search_columns=["style", "food"]).domain
    assert domain.counts.tolist() == [91, 1, 4] and {"Thai", "greek"} <= set(domain.values[0])


WIDE = ",".join(["name", *"abcdefghi"]) + "\n" + ",".join("0123456789")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "venues.csv: The file is empty"),
        ("name,food\n,\n", {}, "no venues"),
        ("name\nAsh\n", {}, "no header"),
        ("title,food\nAsh,pies\n", {}, "name_column=.*title, food"),
        ("name,phone\nAsh,1\n", {}, "search_columns=A,B"),
        ("name,food,Food\nAsh,a,b\n", {}, "Two columns are named 'food'"),
        ("name,food,area\nAsh,a,b\n,c,d\n", {}, "Venue 2 .* no 'name'"),
        ("name,food,area\nAsh,,b\n", {"search_columns": "food"}, "'food' is empty"),
        ("name,food\nAsh,a\nBirch, The,b\n", {}, "line 3 there are more cells"),
        (CLEAN.replace('The"', "The"), {}, "line 3 a quote is left open"),
        (CLEAN.encode("cp1252"), {}, "not UTF-8"),
        (CLEAN, {"search_columns": "aera"}, "Did you mean 'area'"),
        (CLEAN, {"search_columns": "name,food"}, "names the venues"),
        (WIDE, {"search_columns": list("abcdefghi")}, "9 search columns, and the limit is 8"),
        ("name,food\n" + "a,b\n" * 5001, {}, "over 5,000 venues"),
        ("[]", {"name": "v.json"}, "no venues"),
        ('{"name": "Ash"}', {"name": "v.json"}, "an object for each venue"),
        ('[{"name": "Ash"', {"name": "v.json"}, "not one JSON list"),
        (json.dumps(OBJECTS), {"name": "v.json", "search_columns": "at"}, "holds lists"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_table_names_its_fault(read, text, options, message):
    with pytest.raises(AnyprefError, match=message):
        read(text, **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(AnyprefError, match=r"gone\.csv: There is no such file"):
        RestaurantDialogue(database=tmp_path / "gone.csv")

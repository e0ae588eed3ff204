import gzip
import json
from types import SimpleNamespace

import duckdb
import numpy as np
import pytest

from anypref.config.log import LogSettings
from anypref.errors import AnyprefError, TooLargeError
from anypref.logs import is_log
from anypref.logs.read import read_log
from anypref.logs.reading import reading_lines

HEADER = "episode,step,obs_heat,obs_room,action,reward_cost,reward_comfort,terminated,truncated"
PLAIN = f"""{HEADER}
a,0,20.5,1,-1,-1.5,1,0,0
a,1,21.5,2,2,-2.5,2,1,0
b,0,18.25,3,0,-3.5,3,0,0
b,1,19.25,1,2,-4.5,4,0,0
b,2,17.25,2,0,-5.5,5,0,1
"""
ROWS = PLAIN.splitlines()[1:]
SEMICOLONS = PLAIN.replace(",", ";")


@pytest.fixture
def parquet(tmp_path):
    def run(select, objectives=None, **settings):
        duckdb.connect().sql(select).write_parquet(str(tmp_path / "log.parquet"))
        return read_log(tmp_path / "log.parquet", LogSettings(**settings), objectives)

    return run


def ends(log):
    """T for terminated, t for truncated, and a dot for neither."""
    _, _, terminated, truncated = log.transitions.outcome
    return "".join(np.where(terminated, "T", np.where(truncated, "t", ".")))


def assert_plain(log):
    now, action, (then, reward, *_) = log.transitions
    assert log.spec.objectives == ("cost", "comfort")
    assert now.vector.tolist() == [[20.5, 1], [21.5, 2], [18.25, 3], [19.25, 1]]
    assert then.vector[[0, 2, 3]].tolist() == [[21.5, 2], [19.25, 1], [17.25, 2]]
    assert log.spec.actions.table()[action].tolist() == [-1, 2, 0, 2]
    assert reward.tolist() == [[-1.5, 1], [-2.5, 2], [-3.5, 3], [-4.5, 4]]
    assert (ends(log), log.starts.tolist(), log.dropped) == (".T.t", [0, 2], 1)
    assert (now.vector.dtype, action.dtype, reward.dtype) == (np.float32, np.int32, np.float32)
    assert now.mask.shape == (4, 4) and now.mask.all()


def each_line(change, text=PLAIN):
    return "".join(change(line) + "\n" for line in text.splitlines())


SAVED = {
    "plain": PLAIN,
    "semicolons": SEMICOLONS,
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "title": 'Site 4, 5" pipe; north\n\n,,,,,,,,\n' + PLAIN,
    "title of two lines": '"Site 4\nnorth",,\n' + PLAIN,
    "title from Windows": ("sep=;\n\n\nSite 4\n\n" + SEMICOLONS).replace("\n", "\r\n"),
    "empty rows": PLAIN.replace("\n", "\n\n,,,,,,,,\n  \n"),
    "notes and totals": PLAIN.replace("b,0", f"Second day\n{HEADER}\nb,0") + "Total,,,,,-17.5,15,,",
    "stray spellings": PLAIN.replace("b,1", "B,1").replace("a,1", "a.,1"),
    "stray accents": PLAIN.replace("b,1", "e\u0301,1").replace("b,", "É,"),
    "blank flags": PLAIN.replace(",0,0\n", ",,\n")
    .replace(",1,0\n", ",1,\n")
    .replace("5,0,1", "5,,1"),
    "BOM and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 2).rstrip(),
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "padded": PLAIN.replace(",", "  ,  "),
    "quoted and padded": each_line(lambda line: '"' + line.replace(",", '",   "') + '"'),
    "header case": PLAIN.replace("obs_h", "Obs H").replace("action", "ACTION"),
    "state": PLAIN.replace("obs_", "state_"),
    "D4RL's names": PLAIN.replace("terminated,truncated", "terminals,timeouts"),
    "words": PLAIN.replace(",0,0\n", ",False,no\n").replace(",1,0\n", ",YES,n\n"),
    "other columns": each_line(lambda line: f'"x\ny",{line},', "\n".join(ROWS)).join(
        [f"note,{HEADER},action_probability\n", ""]
    ),
    "shuffled": "\n".join([HEADER, *(ROWS[i] for i in (1, 4, 2, 0, 3))]),
    "interleaved": "\n".join([HEADER.replace("step", "x"), *(ROWS[i] for i in (0, 2, 3, 1, 4))]),
    "flags alone": PLAIN.replace("episode,step", "x,y"),
    "steps alone": PLAIN.replace("episode", "x").replace("truncated", "y"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_csv_as_people_save_it(read, text):
    assert_plain(read(text))


@pytest.mark.parametrize("name", ['it\'s "a" [1]*?.csv', "action=7/log.CSV", "log.csv.gz"])
def test_a_path_names_one_file(read, name):
    read(PLAIN.replace("20.5", "99"), 'it\'s "a" 1xy.csv')
    assert_plain(read(gzip.compress(PLAIN.encode()) if ".gz" in name else PLAIN, name))


def test_options_name_the_columns(read):
    text = PLAIN.replace(HEADER, "unit,n,heat,it's; DROP,choice,cost,comfort,won,late")
    options = {"episode": "unit", "step": "n", "terminated": "won", "truncated": "late"}
    options |= {"observations": "Heat, it's; DROP", "action": ["choice"]}
    assert_plain(read(text, objectives=("cost", "comfort"), **options))


def test_objectives_pick_or_rename_rewards(read):
    picked = read(PLAIN, objectives=("comfort", "cost"))
    assert picked.transitions.outcome.reward[0].tolist() == [1, -1.5]
    assert read(PLAIN, objectives=("x", "y")).spec.objectives == ("x", "y")
    with pytest.raises(AnyprefError, match="Did you mean 'comfort'"):
        read(PLAIN, objectives=("cost", "comfrt"))


def test_only_small_whole_numbers_are_counted(read):
    (field,) = read(PLAIN).spec.observations.fields
    assert (field.kind, field.low, field.high) == ("integer", (None, 1), (None, 3))
    assert read(PLAIN.replace("18.25,3", "18.25,300")).spec.observations.fields[0].kind == "real"


@pytest.mark.parametrize("twin", ["next_obs_x", "obs_x_next", "obs_next_x", "Next Obs X"])
def test_next_columns_stay_out_of_the_observation(read, twin):
    log = read(f"obs_x,{twin},action,reward_a\n1,2,0,0\n2,3,0,0\n7,8,1,0\n")
    assert log.transitions.observation.vector.tolist() == [[1], [2], [7]]
    assert log.transitions.outcome.observation.vector.tolist() == [[2], [3], [8]]
    assert (ends(log), log.starts.tolist(), log.dropped) == (".tt", [0, 2], 0)


def test_a_missing_step_is_not_bridged(read):
    log = read("step,obs,action,reward_a\n" + "".join(f"{t},{t},0,0\n" for t in (5, 4, 2, 1, 0)))
    assert log.transitions.observation.vector.ravel().tolist() == [0, 1, 4]
    assert log.transitions.outcome.observation.vector.ravel().tolist() == [1, 2, 5]
    assert (log.dropped, ends(log), log.starts.tolist()) == (2, ".tt", [0, 2])
    assert [part.tolist() for part in log.pieces] == [[0, 0], [0, 4], [False, False]]
    assert log.true_starts.tolist() == [0]


def test_probabilities_follow_their_rows(read):
    text = "step,obs,action,reward_a,propensity\n1,0,0,0,0.25\n0,0,1,0,0.75\n2,0,0,0,1\n"
    assert read(text).probabilities.tolist() == [0.75, 0.25]
    assert read(text.replace("0.25", "25")).probabilities is None
    with pytest.raises(AnyprefError, match="line 2, column 'p': '25'"):
        read(text.replace("0.25", "25").replace("propensity", "p"), probability="p")


def test_the_reading_says_what_was_done(read):
    reading = read(SAVED["other columns"]).reading
    assert json.loads(json.dumps(reading)) == reading
    lines = "\n".join(reading_lines(reading))
    for part in (
        "5 rows as 4 transitions",
        "observations: obs_heat, obs_room",
        "ignored: note, action_probability",
        "episodes: 2 (1 terminated)",
        "rows dropped: 1 (no next observation)",
    ):
        assert part in lines


def test_times_give_the_order(read):
    rows = "".join(f"2025-01-31 12:{minute}:00,{minute},0,0\n" for minute in (45, 10, 12))
    log = read("time,obs,action,reward_a\n" + rows, step="time")
    assert log.transitions.outcome.observation.vector.ravel().tolist() == [12, 45]


@pytest.mark.parametrize("flags", ["done,x", "x,y"])
def test_an_unexplained_end_needs_the_option(read, flags):
    text = PLAIN.replace("terminated,truncated", flags).replace("5,0,1", "5,1,1")
    with pytest.raises(AnyprefError, match=r"log\.done=terminated"):
        read(text)
    assert ends(read(text, done="terminated")) == ".T..T"
    assert ends(read(text, done="truncated")) == "t.t"


def test_done_beside_truncated_is_clear(read):
    assert_plain(read(PLAIN.replace("terminated", "done").replace("5,0,1", "5,1,1")))


def test_several_action_columns(read):
    log = read("obs,action_a,action_b,reward_a,terminated\n0,-1,5,0,1\n0,1,6,0,1\n")
    assert log.spec.actions.table()[log.transitions.action].tolist() == [[-1, 5], [1, 6]]


MASKED = """obs,action,reward_a,mask_1,mask_2,mask_3,terminated
0,2,0,0,1,1,0
1,2,0,1,1,0,1
"""


def test_masks_cover_actions_that_were_never_taken(read):
    log = read(MASKED)
    assert log.spec.actions.table().tolist() == [1, 2, 3]
    assert log.transitions.observation.mask[0].tolist() == [False, True, True]
    assert log.transitions.outcome.observation.mask[0].tolist() == [True, True, False]


def test_a_mask_inside_the_observation_is_obeyed(read):
    header = "episode,obs.x,obs.action_mask[0],obs.action_mask[1],action,reward_a,terminated\n"
    rows = "0,0.5,1,0,0,1,0\n0,0.7,0,1,1,1,1\n1,0.5,1,1,1,1,0\n1,0.9,1,0,{},1,0\n"
    log = read(header + rows.format(0))
    assert log.transitions.observation.mask.tolist() == [[1, 0], [0, 1], [1, 1]]
    assert log.transitions.outcome.observation.mask[[0, 2]].tolist() == [[0, 1], [1, 0]]
    with pytest.raises(AnyprefError, match=r"step 1 of episode 1.*action_mask forbids"):
        read(header + rows.format(1))


SPACED = "Title\n\n" + PLAIN.replace("\nb,0", "\n\n,,\nb,0")  # b's rows are lines 8 to 10
REFUSED = [
    (SPACED.replace("19.25", "warm"), r"line 9, column 'obs_heat': 'warm' .*log\.words"),
    (SPACED.replace("19.25", "NaN"), r"line 9, column 'obs_heat': 'NaN' is not a finite"),
    (SPACED.replace("-4.5", "1e39"), r"line 9, column 'reward_cost': '1e39' is not a finite"),
    (SPACED.replace("a,0", '"a\n",0').replace("-4.5", "x"), r"line 10, column 'reward_cost'"),
    (SPACED.replace("b,1", '"b,1'), r"line 9"),
    (SPACED.replace("1,2,-4.5", "1,left,-4.5"), r"line 9, column 'action'.*log\.words"),
    (SPACED.replace("1,2,-4.5", "1,0.3,-4.5"), r"line 9, .*log\.continuous"),
    (SPACED.replace("5,0,1", "5,0,2"), r"line 10, column 'truncated': '2' is not a flag"),
    (SPACED.replace("19.25", "19,25"), r"line 9 there are more cells"),
    (SPACED[:-5], r"line 10 there are fewer cells"),
    (SPACED.replace("b,2", "b,0"), r"line 10, column 'step'.* also has at line 8"),
    (SPACED.replace("action", "action{0..2}"), r"line 4, .* outside the declared range"),
    (SEMICOLONS.replace("-4.5", "1,234"), r"line 5, .*log\.decimal"),
    (SEMICOLONS.replace(".", ",").replace("-4,5", "1.234"), r"line 5, .*decimal mark"),
    (PLAIN.replace("action", "choice"), r"log\.action=NAME.*'choice'"),
    (PLAIN.replace("obs_", ""), r"log\.observations=A,B"),
    (PLAIN.replace("reward_", ""), r"--objectives"),
    (PLAIN.replace("obs_room", "state_room"), r"both observation and state"),
    (PLAIN.replace("obs_room", "obs_heat"), r"Two columns are named 'obs_heat'"),
    (PLAIN.replace("step", "next_obs_heat"), r"none named 'next_obs_room'"),
    (PLAIN.replace("1,2,-4.5", "1,50000,-4.5"), r"limit is 10,000"),
    (MASKED.replace("1,1,0,1", "1,0,1,1"), r"line 3, column 'action'.* 'mask_2' forbids"),
    (MASKED.replace("1,2,0", "1,7,0"), r"3 mask columns don't fit"),
    ("obs,action,reward_a\n1,1,1\n", r"No row has a next observation"),
    (MASKED.replace("mask_", "mask_go"), r"'mask_go1' looks like a mask"),
    (PLAIN.replace("20.5", '"[1, 2]"'), r"line 2, .* holds several values"),
    (SPACED.replace("b,2", ",2"), r"line 10, column 'episode': the empty cell"),
    ("\n".join(ROWS), r"no header: the first row holds numbers"),
    ('reward_a,obs,action\n0,a,0\n0,"b,0\n0,c,0\n0,d",0\n', "line 3 a quote is left open"),
    (HEADER, r"no rows"),
    ("", r"no header"),
    (PLAIN.encode("utf-16"), r"UTF-8"),
    (PLAIN.replace("b,", "é,").encode("latin-1"), r"UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(AnyprefError, match=message):
        read(text)


def test_an_open_quote_in_an_unused_column_swallows_no_rows(read):
    text = each_line(lambda line: line + ",note").replace("2,1,0,note", '2,1,0,"note')
    with pytest.raises(AnyprefError, match="line 3"):
        read(text)


def test_the_decimal_option_settles_it(read):
    log = read("obs;action;reward_a;terminated\n1,234;0;0;1\n", decimal=",")
    assert log.transitions.observation.vector[0, 0] == np.float32(1.234)


def test_damaged_and_absent_files(read, tmp_path):
    for name, content in (("a.parquet", PLAIN), ("a.csv.gz", gzip.compress(PLAIN.encode())[:-20])):
        with pytest.raises(AnyprefError, match=f"Cannot read .*{name}"):
            read(content, name)
    with pytest.raises(AnyprefError, match="No such file"):
        read_log(tmp_path / "none.csv", LogSettings())
    with pytest.raises(AnyprefError, match="is a URL"):
        read_log(f"file://{tmp_path}/log.csv", LogSettings())


def test_a_changed_byte_in_a_packed_file(read):
    packed = gzip.compress(PLAIN.encode(), compresslevel=0).replace(b"-2.5", b"-9.5")
    with pytest.raises(AnyprefError, match=r"damaged \(CRC"):
        read(packed, "log.csv.gz")


def test_too_large_a_table_is_refused_before_it_is_read(read, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**6))
    with pytest.raises(TooLargeError, match=r"about [\d,]+ rows, which need about .* GB"):
        read(PLAIN + "bad,row\n" * 50_000)


def test_what_counts_as_a_log(tmp_path):
    assert all(map(is_log, ["a.csv", "A.TSV", "a.csv.gz", tmp_path / "a.parquet", "minari:a-v0"]))
    assert not any(map(is_log, ["fruit-tree", "env.py:Csv", tmp_path, dict, "x" * 999]))


def test_parquet_lists(parquet):
    log = parquet(
        "SELECT [i, i / 2] AS obs, 1 AS action, [i, -i] AS rewards, [i = 0, true] AS action_mask, "
        "i = 2 AS terminated FROM range(3) t(i)"
    )
    now, _, (then, reward, *_) = log.transitions
    assert now.vector.tolist() == [[0, 0], [1, 0.5], [2, 1]]
    assert (log.spec.objectives, reward[2].tolist(), ends(log)) == (("0", "1"), [2, -2], "..T")
    assert (now.mask[0].tolist(), then.mask[0].tolist()) == ([True, True], [False, True])


def test_parquet_structs(parquet):
    log = parquet(
        "SELECT {'grid': [[1, 2], [3, 4]], 'x': 0.5} AS obs, [1, 0] AS action, "
        "{'cost': 1, 'wear': '2'} AS reward, 'yes' AS terminated"
    )
    vector, *_ = log.spec.observations.flatten({"x": 0.5, "grid": [[1, 2], [3, 4]]})
    assert vector.tolist() == log.transitions.observation.vector.tolist()
    assert (log.spec.objectives, log.spec.actions.shape) == (("cost", "wear"), (2,))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("[1, 2, 3]", "row 2 a list is longer"),
        ("[1]", "row 2 a list is longer or shorter"),
        ("['nan'::DOUBLE, 1]", r"row 2, column 'obs\[0\]': 'nan' is not a finite"),
    ],
)
def test_parquet_refusals(parquet, second, message):
    with pytest.raises(AnyprefError, match=message):
        parquet(f"SELECT unnest([[1, 2], {second}]) AS obs, 0 AS action, 1 AS reward_a")

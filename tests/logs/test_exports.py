"""One pump's log, in the forms that people export. Running it fills the tank for the next hour."""

from datetime import datetime, timedelta

import duckdb
import numpy as np
import pytest
from workbooks import workbook

from anypref.config.log import LogSettings
from anypref.errors import AnyprefError
from anypref.logs import is_log
from anypref.logs.read import read_log

START, HOURS = datetime(2025, 3, 11, 20), 60  # long enough to reach the 13th


def pump(seed=0, start=START):
    on = np.random.default_rng(seed).integers(2, size=HOURS).tolist()
    return {
        "timestamp": [start + timedelta(hours=t) for t in range(HOURS)],
        "obs_full": [0, *on[:-1]],
        "action": on,
        "reward_hour": list(range(HOURS)),  # tells the rows apart
    }


PUMP = pump()
TIMES, FULL, ON, _ = PUMP.values()
UNTIMED = {name: PUMP[name] for name in list(PUMP)[1:]}
BACKWARDS, SHUFFLED = range(HOURS)[::-1], np.random.default_rng(1).permutation(HOURS)


def text(columns, order=None):
    rows = list(zip(*columns.values(), strict=True))
    lines = [columns, *(rows if order is None else (rows[i] for i in order))]
    return "".join(";".join(map(str, line)) + "\n" for line in lines)


def changed(column, row, value, columns=PUMP):
    return columns | {column: [*columns[column][:row], value, *columns[column][row + 1 :]]}


def fleet(label, columns=PUMP, lag=0):
    """Three pumps, whose rows take turns."""
    pumps = [pump(seed, START + timedelta(minutes=lag * seed)) for seed in range(3)]
    turns = {name: [one[name][t] for t in range(HOURS) for one in pumps] for name in columns}
    return {label: ["north", "east", "west"] * HOURS} | turns


def hours(log):
    """The hour of each transition, all of which must be true ones."""
    _, action, (then, reward, *_) = log.transitions
    assert then.vector[:, 0].tolist() == action.tolist()
    return reward[:, 0].astype(int).tolist()


def assert_clean(log, pumps=1):
    assert hours(log) == [*range(HOURS - 1)] * pumps
    assert len(log.true_starts) == pumps and log.pieces.whole.all()
    assert not log.transitions.outcome.terminated.any()


@pytest.mark.parametrize("name", ["timestamp", "step"])
@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%MZ",
        "%Y-%m-%d %H:%M:%S.%f+02:00",
        "%Y-%m-%dT%H:%M:%S+02:00",
        "%m/%d/%Y %H:%M",
        "%d.%m.%y %H:%M:%S",
        "%b %d, %Y %I:%M %p",
        "%Y/%m/%d %I:%M %p",
    ],
)
def test_times_order_the_rows(read, name, form):
    assert_clean(read(text({name: [f"{t:{form}}" for t in TIMES]} | UNTIMED, SHUFFLED)))


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"timestamp": TIMES}, {}),
        ({"Time": [3600 * t for t in range(HOURS)]}, {}),
        ({"time": [t.time() for t in TIMES]}, {}),
        ({"date": [t.date() for t in TIMES], "time": [t.time() for t in TIMES]}, {}),
        ({"d": [t.date() for t in TIMES], "h": [t.hour for t in TIMES]}, {"time": "d,h"}),
    ],
)
def test_the_newest_row_may_come_first(read, columns, settings):
    assert_clean(read(text(columns | UNTIMED, BACKWARDS), **settings))


def test_time_zones_count(read):
    times = [f"{t + timedelta(hours=i % 3)}+0{i % 3}:00" for i, t in enumerate(TIMES)]
    assert_clean(read(text({"timestamp": times} | UNTIMED)))


def test_ambiguous_dates_need_the_option(read):
    early = text({"timestamp": [f"{t:%m/%d/%Y %H:%M}" for t in TIMES]} | UNTIMED, range(20))
    with pytest.raises(AnyprefError, match=r"line 2.*'03/11/2025 20:00'.*log\.dates=mdy"):
        read(early)
    assert hours(read(early, dates="mdy")) == [*range(19)]


@pytest.mark.parametrize("label", ["unit_id", "Machine ID"])
def test_a_units_id_parts_the_episodes(read, label):
    assert_clean(read(text(fleet(label))), 3)
    assert_clean(read(text(fleet(label, UNTIMED))), 3)


def test_a_persons_last_row_may_be_a_real_end(read):
    with pytest.raises(AnyprefError, match=r"log\.done=terminated"):
        read(text(fleet("patient_id")))


def test_each_unit_may_number_its_own_episodes(read):
    columns = fleet("unit_id", UNTIMED) | {"episode": [1] * 180, "step": np.arange(180) // 3}
    assert_clean(read(text(columns), done="truncated"), 3)


def test_ids_that_differ_only_in_case_stay_apart(read):
    columns = fleet("unit_id") | {"unit_id": ["aB", "Ab", "AB"] * HOURS}
    assert_clean(read(text(columns)), 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(fleet("pump")), r"also has at line 2.*log\.episode"),
        (text(fleet("pump", lag=20)), r"'pump' is not used.*log\.episode"),
        (text(fleet("pump", UNTIMED)), r"'pump' is not used.*log\.episode"),
        (text(PUMP | {"batchId": [7] * 30 + [8] * 30}), r"'batchId' is not used.*log\.episode"),
        (text({"when": TIMES} | UNTIMED, BACKWARDS), r"'when' is not used.*log\.time"),
        (text({"seq": range(HOURS)} | UNTIMED, SHUFFLED), r"'seq' is not used.*log\.time"),
        (text(PUMP | {"job_over": [0, 0, 1] * 20}), r"'job_over' is not used.*log\.terminated"),
        (text(PUMP | {"obs_b": ON, "obs_b_next": ON}), r"'obs_b_next' looks like a next"),
        (text(PUMP | {"obs_b": ON, "obs_prime": ON}), r"'obs_prime' looks like a next"),
        (text(PUMP | {"action_recommended": ON}).replace("action;", "action_taken;"), "Which of"),
        (text(changed("timestamp", 5, "soon")), r"line 7, .*'soon' is not a step or a time"),
        (text(changed("timestamp", 0, "")), r"line 2, .*the row has no place"),
        (text(PUMP | {"reward_hour": ["", 0] * 30}), r"line 2, .*50% of the column"),
    ],
    ids=lambda value: value[:30],
)
def test_what_could_be_misread_is_refused(read, content, message):
    with pytest.raises(AnyprefError, match=message):
        read(content)


def test_columns_that_change_nothing_are_ignored(read):
    extra = {
        "when": TIMES,
        "hour": [t.hour for t in TIMES],
        "row_id": SHUFFLED,
        "site": "x" * HOURS,
    }
    extra["weather"] = np.random.default_rng(0).choice(["sun", "rain"], HOURS)
    log = read(text(extra | UNTIMED))
    assert_clean(log)
    assert log.reading["ignored"] == list(extra)
    for ignore in ("batch_id", "*"):
        assert_clean(read(text(PUMP | {"batch_id": [7] * 30 + [8] * 30}), ignore=ignore))


@pytest.mark.parametrize("twin", ["state_prime", "state'", "state_after", "state_t+1"])
def test_a_next_state_does_not_leak_into_the_observation(read, twin):
    log = read(text({"state": FULL, "action": ON, "reward_hour": range(HOURS), twin: ON}))
    assert log.spec.observations.size == 1 and hours(log) == [*range(HOURS)]


@pytest.mark.parametrize(
    ("content", "lost", "reason"),
    [
        (text(changed("obs_full", 30, "")), [29, 30], "an empty cell"),
        (text(changed("action", 30, "NA")), [30], "an empty cell"),
        (text(changed("reward_hour", 30, "#N/A")), [30], "an empty cell"),
        (text(changed("timestamp", 30, "")), [29, 30], "an empty cell"),
        (text(PUMP, [t for t in range(HOURS) if t != 30]), [29, 30], "no next observation"),
        (text(PUMP, [*range(HOURS), 30]), [29, 30], "a repeated time"),
    ],
    ids=["observation", "action", "reward", "time", "row", "repeat"],
)
def test_spoiled_transitions_are_dropped_and_leave_a_hole(read, content, lost, reason):
    log = read(content)
    assert hours(log) == [t for t in range(HOURS - 1) if t not in lost]
    assert np.flatnonzero(log.transitions.outcome.truncated)[0] == lost[0] - 1
    assert log.true_starts.tolist() == [0] and log.pieces.whole.tolist() == [False, False]
    dropped = log.reading["dropped"]
    assert reason in dropped and sum(dropped.values()) == log.dropped
    assert log.dropped == content.count("\n") - 1 - len(hours(log))


def test_an_episode_without_its_first_or_last_step_is_not_whole(read):
    columns = PUMP | {"terminated": [0, 0, 1] * 20}
    log = read(text(changed("action", 0, "", changed("action", 5, "", columns))))
    assert log.pieces.whole[:3].tolist() == [False, False, True]
    assert log.pieces.offset[:3].tolist() == [1, 0, 0]


def test_a_last_row_may_hold_only_the_final_observation(read):
    log = read("obs,action,reward_a,terminated\n" + "0,1,5,0\n1,,,1\n" * 20)
    then, _, terminated, _ = log.transitions.outcome
    assert terminated.tolist() == [True] * 20 and then.vector.all() and log.pieces.whole.all()


@pytest.mark.parametrize(("name", "flags"), [("episode_end", [0, 0, 1]), ("is_first", [1, 0, 0])])
def test_other_flags_mark_episodes(read, name, flags):
    log = read(text(PUMP | {name: flags * 20}), done="terminated")
    assert log.starts.tolist() == [*range(0, HOURS, 3)]
    assert log.transitions.outcome.terminated.sum() == 20


@pytest.mark.parametrize("order", [range(HOURS), BACKWARDS])
@pytest.mark.parametrize("name", ["step", "time"])
def test_a_count_that_starts_again_parts_episodes(read, name, order):
    log = read(text({name: [*range(20)] * 3} | UNTIMED, order), done="truncated")
    assert hours(log) == [t for t in range(HOURS) if t % 20 < 19]


def test_flagged_episodes_may_overlap_in_time(read):
    times = [7 * (t % 20) + t // 20 for t in range(HOURS)]
    log = read(text({"time": times, "terminated": ([0] * 19 + [1]) * 3} | UNTIMED))
    assert log.transitions.outcome.reward[:, 0].tolist() == [*range(HOURS)]
    assert log.starts.tolist() == [0, 20, 40]


def test_independent_rows_give_the_true_rate(read):
    clicks = {"user_id": FULL, "timestamp": [START] * HOURS, "obs": FULL, "action": FULL}
    log = read(text(clicks | {"reward_click": ON}), independent=True)
    _, reward, terminated, _ = log.transitions.outcome
    assert terminated.all() and len(log.true_starts) == HOURS
    assert reward[log.starts].mean() == pytest.approx(np.mean(ON))


def test_a_workbook(read):
    rows = [["Pump 4"], [], list(PUMP), *list(zip(*PUMP.values(), strict=True))[::-1]]
    assert_clean(read(workbook(About=[["Site", "north"]], Empty=[], Log=rows), "a.xlsx"))
    rows[9] = [TIMES[-7], "oops", 0, 0]
    with pytest.raises(AnyprefError, match=r"'May' and 'June'.*log\.sheet"):
        read(workbook(May=rows, June=rows), "a.xlsx")
    with pytest.raises(AnyprefError, match="row 10, column 'obs_full': 'oops'"):
        read(workbook(May=rows, June=rows), "a.xlsx", sheet="June")
    with pytest.raises(AnyprefError, match=r"Cannot read .*a\.xlsx"):
        read(text(PUMP), "a.xlsx")


def test_a_folder_of_parquet_parts(tmp_path):
    (tmp_path / "fleet.csv").write_text(text(fleet("unit_id")))
    connection, parts, units = duckdb.connect(), tmp_path / "parts", tmp_path / "units"
    connection.execute(f"CREATE TABLE log AS FROM '{tmp_path}/fleet.csv'")
    connection.execute(f"COPY log TO '{units}' (FORMAT parquet, PARTITION_BY unit_id)")
    parts.mkdir()
    (parts / "_SUCCESS").touch()
    for part in range(12):  # with no times, so the order of the names counts
        query = f"SELECT * EXCLUDE timestamp FROM log LIMIT 15 OFFSET {15 * part}"
        connection.execute(f"COPY ({query}) TO '{parts}/part-{part}.parquet'")
    for folder in (parts, units):
        assert is_log(folder)
        assert_clean(read_log(folder, LogSettings()), 3)
    query = "SELECT * REPLACE ('inf'::DOUBLE AS obs_full) FROM log"
    connection.execute(f"COPY ({query}) TO '{parts}/part-12.parquet'")
    with pytest.raises(AnyprefError, match=r"row 1 of part-12\.parquet, column 'obs_full'"):
        read_log(parts, LogSettings())

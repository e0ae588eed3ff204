import json
import math
import tomllib

import pytest
from untrained import untrained_run

import anypref
from anypref.config.resolve import resolve
from anypref.config.schema import Settings
from anypref.config.section import Section
from anypref.config.toml import to_toml
from anypref.store.origin import stored_args
from anypref.store.secrets import scrubbed


class Client:
    def __repr__(self):
        return "Client(user='ann', password='hunter2')"


@pytest.mark.parametrize(
    "env_args",
    [
        *({name: "hunter2"} for name in ("api_key", "apiKey", "OPENAI_API_KEY", "api-key-2")),
        *({name: "hunter2"} for name in ("token", "hf_token", "authtoken", "db_pass", "pwd")),
        *({name: "hunter2"} for name in ("password", "dbPassword", "client_secret", "auth")),
        {"aws_secret_access_key": "hunter2"},
        {"wandb_key": "hunter2hunter2hunter2"},
        {"anything": "sk-hunter2hunter2hunter2"},
        {"auth": ("ann", "hunter2")},
        {"credentials": {"login": "hunter2"}},
        {"servers": [{"host": "a", "headers": {"Authorization": "Basic hunter2"}}]},
        {"url": "postgres://ann:hunter2@db:5432/plant"},
        {"url": "redis://:a@b/hunter2@db"},
        {"urls": ["https://hunter2@example.org/repo"]},
        {"url": "https://example.org/?city=Oslo&access_token=hunter2&days=3"},
        {"dsn": "Server=db;User Id=ann;Password=hunter2;"},
        {"options": '{"api_key":"hunter2"}'},
        {"client": Client()},
    ],
    ids=str,
)
def test_secrets_are_found(env_args):
    stored = stored_args("sim.py:Plant", env_args)
    assert "hunter2" not in json.dumps(stored) and stored_args(None, stored) == stored
    if "client" not in env_args:
        assert "hunter2" not in scrubbed(f"Failed with {env_args}", env_args)


def test_numbers_are_secret_only_under_a_plain_name():
    assert set(stored_args(None, {"password": 1234, "token": 98765432}).values()) == {"<secret>"}


def test_other_arguments_are_kept():
    env_args = {
        **{"max_tokens": 500_000, "key": "C major", "token_budget": 100, "token": 3, "secret": 7},
        **{"pad_token": "[PAD]", "tokens": ["a", "b"], "tokenizer": "gpt2", "author": "Ann"},
        **{"sort_key": "price", "obs_key": "joint_positions_2", "keys": ["a"], "monkey": "yes"},
        **{"password_file": "login.txt", "api_key": None, "use_auth": True, "passengers": "many"},
        **{"url": "https://example.org:8080/@ann?q=1", "mail": "ann@example.org", "bypass": "east"},
    }
    assert stored_args("sim.py:Plant", env_args) == env_args
    table = {"database": [{"name": "Orchid", "wifi password": "guest"}]}
    assert stored_args("restaurant-dialogue", table) == table


def test_a_run_stores_no_secret_and_asks_for_it_again(plant, cli, tmp_path):
    env_args = {"api_key": "right-key", "db": {"url": "mysql://ann:right-key@db/x"}, "rooms": 2}
    run = untrained_run(plant, tmp_path / "run", env_args=env_args)
    assert cli("analyse", run).returncode == 0
    assert not any(b"right-key" in f.read_bytes() for f in run.rglob("*") if f.is_file())
    play = ("run", run, "--weights", "1,1,1")
    asked = cli(*play)
    assert asked.returncode == 2 and "--env-arg 'api_key=<secret>'" in asked.stderr
    play += ("--env-arg", 'db={url="mysql://ann:right-key@db/x"}')
    assert "right-key" not in cli(*play).stderr
    wrong = cli(*play, "--env-arg", "api_key=wrong-key")
    assert "<secret> is refused" in wrong.stderr and "-key" not in wrong.stderr
    assert cli(*play, "--env-arg", "api_key=right-key").returncode == 0


def test_a_secret_that_an_earlier_release_stored_is_not_shown(plant, edit, cli, tmp_path):
    run = untrained_run(plant, tmp_path / "run")
    stored = {"api_key": "right-key"}
    edit(run / "settings.json", lambda data: data["settings"].update(env_args=stored))
    shown = cli("analyse", run, "--json").stdout + (run / "report.html").read_text()
    assert "right-key" not in shown + cli("run", run, "--weights", "1,1,1").stderr


def test_config_prints_no_secret(plant, cli):
    given = ("--set", "env_args.api_key=right-key", "--set", "env_args.rooms=2")
    printed = cli("config", plant, *given).stdout
    assert tomllib.loads(printed)["env_args"] == {"rooms": 2} and "api_key" in printed
    assert "right-key" not in printed + cli("config", *given, "--json").stdout
    assert "wrong-key" not in cli("config", plant, "--set", "env_args.api_key=wrong-key").stderr


@pytest.mark.parametrize(
    "value",
    [math.inf, [{"a": 1}, {"b": {"c": [-math.inf]}}], {"": 1, "a.b\n\"'": 2}, "\x1b\x7f😀\\", []],
    ids=repr,
)
def test_config_is_valid_toml(value):
    settings = resolve({"env_args": {"odd key": value}})
    assert resolve(tomllib.loads(to_toml(settings))) == settings


def test_config_refuses_what_toml_cannot_hold(cli):
    refused = cli("config", "--set", "env_args.limit=none")
    assert (refused.returncode, refused.stdout) == (2, "") and "env_args" in refused.stderr


def test_config_follows_the_fields_of_a_subclass():
    class Clipping(Section):
        ratio: float = 0.2
        """How far a step may go."""

    class Mine(Settings):
        clipping: Clipping = Clipping()
        epochs: int = 4

    text = to_toml(Mine(**Mine().model_dump()))
    assert Mine.model_validate(tomllib.loads(text)) == Mine() and "# How far a step" in text


def test_no_other_command_shows_or_stores_a_secret(plant, cli, tmp_path):
    with pytest.raises(anypref.AnyprefError, match="<secret> is refused") as refused:
        anypref.learn(plant, env_args={"api_key": "wrong-key"}, out=tmp_path / "other")
    assert "wrong-key" not in str(refused.value)
    run, secret = untrained_run(plant, tmp_path / "run"), ("--env-arg", "api_key=right-key")
    assert cli("analyse", run, "--env", plant, *secret).returncode == 0
    chosen = cli("choose", run, "--maximise", "output", *secret)
    assert "api_key=<secret>" in chosen.stdout and "right-key" not in chosen.stdout
    assert not any(b"right-key" in f.read_bytes() for f in run.rglob("*") if f.is_file())

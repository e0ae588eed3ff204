"""anypref config"""

from anypref.cli import options
from anypref.cli.output import keep_stdout_clean, print_json


def config(
    source: str | None = None,
    /,
    *,
    algorithm: options.Algorithm = None,
    preset: options.Preset = None,
    weights: options.Weights = None,
    config: options.Config = None,
    set: options.Set = None,
    json: options.Json = False,
) -> None:
    """Print the algorithm's settings, each with its meaning, as TOML that `learn --config` reads.

    Args:
        source: The environment, for the defaults and presets that depend on it.
    """
    from anypref.api.prepare import prepare_run, settle
    from anypref.config.resolve import read_assignments, read_file
    from anypref.config.toml import to_toml
    from anypref.store.origin import stored_args
    from anypref.store.secrets import lacks_secret

    flags = {"algorithm": algorithm, "preset": preset}
    flags["weights"] = options.weights_from(weights) if weights else None
    given = read_assignments(set or (), "--set") | {k: v for k, v in flags.items() if v}
    file = read_file(config) if config else {}
    if source is None:
        settings = settle([given], file).settings
    else:
        from anypref.api.tasks import hiding_secrets

        with keep_stdout_clean(), hiding_secrets(file | given):
            settings = prepare_run(source, [given], file).settings
    shown = stored_args(source, settings.env_args)
    if json:
        print_json(settings.model_dump(exclude_unset=True) | {"env_args": shown})
    else:
        secret = [key for key, value in shown.items() if lacks_secret(value)]
        public = {key: value for key, value in settings.env_args.items() if key not in secret}
        print(to_toml(settings.model_copy(update={"env_args": public})))
        if secret:
            print(f"\n# Left out as secret, to give with --env-arg: {ascii(secret)[1:-1]}")

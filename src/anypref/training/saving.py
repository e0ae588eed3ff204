"""Save a run, take it up from its checkpoint, or start it from an earlier run's."""

import numpy as np

from anypref.components.episodes import EpisodeStats
from anypref.components.sections import Sections, refill
from anypref.errors import AnyprefError
from anypref.store.files import append_csv, beside, unreadable, write_csv
from anypref.store.folder import RunFolder
from anypref.training import checks
from anypref.training.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from anypref.training.notes import Notes
from anypref.training.run import Run
from anypref.training.setup import Setup


def open_run(setup: Setup, seed: int, folder: RunFolder) -> Run:
    run = Run(setup, seed, folder)
    if folder.checkpoint.exists():
        _restore(run)
    else:
        _inherit(run)
        run.begin()
    return run


def save(run: Run) -> None:
    """The new episodes come first. The checkpoint records how long their file then is."""
    objectives, notes = run.listed.objectives, run.notes
    rows: list[list] = [
        [*map(int, row[:3]), *(float(f"{total:.8g}") for total in row[3:])]
        for block in run.unlisted
        for row in block.tolist()
    ]
    if not (notes.listed_bytes and run.folder.episodes.exists()):
        notes.listed_bytes = 0
        rows.insert(0, [*beside(objectives, "episode", "steps", "length"), *objectives])
    notes.listed_bytes = append_csv(run.folder.episodes, rows, notes.listed_bytes)
    run.unlisted = []
    record = {"notes": vars(notes), "rng": run.rng.bit_generator.state}
    checkpoint = Checkpoint(_sections(run), record | {"spec": run.spec.model_dump(mode="json")})
    write_checkpoint(run.folder.checkpoint, checkpoint, run.learner.versions)
    if notes.checks:
        write_csv(run.folder.progress, checks.COLUMNS, checks.progress_rows(notes.checks))


def _sections(run: Run) -> Sections:
    sections = run.learner.save(run.state) | run.setup.driver.named(run.copies)
    sections["episodes"] = vars(run.stats)
    return sections | ({"outer_loop": run.outer.save()} if run.outer else {})


def _restore(run: Run) -> None:
    path, blank = run.folder.checkpoint, _sections(run)
    sections, record = read_checkpoint(path, run.learner.versions, blank)
    if type(run.spec).model_validate(record.get("spec", run.spec)) != run.spec:
        raise AnyprefError(
            f"The environment's spaces or objectives have changed since {run.folder.path} was "
            "saved. Change them back, or start a new run."
        )
    try:
        sections = {name: sections[name] for name in blank}
        run.state = run.learner.load(run.state, sections)
        if run.setup.driver.named(run.copies):
            run.copies = refill(run.copies, run.setup.driver.named, sections)
        run.stats = EpisodeStats(**{name: sections["episodes"][name] for name in vars(run.stats)})
        run.notes, run.rng.bit_generator.state = Notes(**record["notes"]), record["rng"]
        run.unlisted = [np.array(record.get("unlisted", ()))]  # format 1 kept episodes here
        if run.outer:
            run.outer.iterations = run.notes.iterations
            run.outer.load(sections["outer_loop"])
    except KeyError as error:
        raise unreadable(path, f"it lacks {error}") from error
    except AnyprefError as error:
        raise unreadable(path, error) from error


def _inherit(run: Run) -> None:
    """The earlier run's optimiser and such, and its stored transitions if they still hold."""
    earlier, learner = run.earlier, run.learner
    if earlier is None or earlier.checkpoint is None or run.outer:
        return
    sections, _ = read_checkpoint(earlier.checkpoint, learner.versions, _sections(run))
    wanted = learner.knowledge + learner.experience * earlier.same_task
    try:
        run.state = learner.load(run.state, {n: sections[n] for n in wanted if n in sections})
    except AnyprefError as error:
        raise AnyprefError(
            f"{earlier.checkpoint} does not fit these settings: {error}. Keep the earlier run's "
            "network, or move that file away to go on from the agent alone."
        ) from error

"""`auto` for a log: a table if its observations and actions repeat enough, and else a network."""

from typing import TYPE_CHECKING

import numpy as np

from anypref.components.evidence import judge, row_hashes

if TYPE_CHECKING:
    from anypref.logs.logged import Logged

TRIES = {True: 2, False: 10}  # after which an action is known, in a deterministic log and another
KNOWN_SHARE = 0.9  # of the rows, that a table needs at known actions


def pick_for_log(log: "Logged | None", network: str) -> list[tuple[str, str]]:
    """Algorithms in order of preference, each with the reason for it."""
    if log is None or log.spec.actions.continuous:
        return [(network, "the source is a log")]
    rows = log.transitions
    tries = np.unique(row_hashes((rows.observation, rows.action)), return_counts=True)[1]
    enough = TRIES[judge(rows) == "deterministic"]
    share = tries[tries >= enough].sum() / tries.sum()
    reason = f"{share:.0%} of the rows have an observation and action that occur {enough} times"
    if share < KNOWN_SHARE or log.spec.observations.image_fields:
        return [(network, f"a network can generalise, and {reason} or more")]
    return [("table", f"{reason} or more"), (network, "it has the given settings")]

"""An action mask inside a log's observations, which training must obey as `act` will."""

import numpy as np

from anypref.errors import AnyprefError
from anypref.logs.logged import Logged
from anypref.spaces import MASK_KEY
from anypref.spec import Spec, Transition


def with_observed_masks(log: Logged) -> Logged:
    if not log.spec.mask_columns:
        return log
    last = log.last_steps
    last = last and last._replace(rows=_restricted(log.spec, last.rows))
    log = log._replace(transitions=_restricted(log.spec, log.transitions), last_steps=last)
    whole = log.completed()[0]
    seen, action, _ = whole.transitions
    if not (legal := seen.mask[np.arange(len(action)), action]).all():
        row = legal.argmin()
        piece = np.searchsorted(whole.starts, row, side="right") - 1
        step = whole.pieces.offset[piece] + row - whole.starts[piece]
        raise AnyprefError(
            f"At step {step} of episode {whole.pieces.episode[piece]}, both counted from 0, the "
            f"action is one that the observation's {MASK_KEY} forbids. A mask is true where the "
            "action is legal."
        )
    return log


def _restricted(spec: Spec, rows: Transition) -> Transition:
    now, then = (
        seen._replace(mask=spec.restrict(seen.mask, seen.vector))
        for seen in (rows.observation, rows.outcome.observation)
    )
    return Transition(now, rows.action, rows.outcome._replace(observation=then))

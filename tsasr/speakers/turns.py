"""Which stretches are the target's, from the extractor's view of each frame and the speaker encoder's."""

from collections.abc import Callable

import numpy as np
import scipy.ndimage

from tsasr.methods.extractor import BOTH, NOBODY, OTHER, TARGET

CERTAIN = 4.0  # the most, in nats, that the extractor's word on one frame counts
NEUTRAL = 0.55  # a cosine that speaks neither for nor against
TRUST = 20.0  # nats for each unit of cosine beyond it
SWITCH = 20.0  # nats for a change of talker
MARGIN = 5  # frames of silence kept around a turn


def anchor_turn(who: np.ndarray, known: np.ndarray) -> tuple[int, int]:
    """The frames around the anchor in which surely nobody else speaks."""
    runs = scipy.ndimage.label((who[:, TARGET] + who[:, NOBODY] > 0.8) | known)[0]
    own = np.flatnonzero((runs == runs[known.argmax()]) & ((who[:, TARGET] > 0.5) | known))
    return int(own[0]), int(own[-1]) + 1


def choose_turns(who: np.ndarray, known: np.ndarray, likeness: Callable[[], np.ndarray]) -> list[tuple[int, int]]:
    """Spans of frames, from the probabilities (T, 4) of who speaks, the anchor's frames, and each frame's cosine."""
    ours = who[:, TARGET] + who[:, BOTH]
    odds = np.log((ours + 1e-6) / (who[:, OTHER] + 1e-6)).clip(-CERTAIN, CERTAIN)
    scores = (1 - who[:, NOBODY]) * (odds + TRUST * (likeness() - NEUTRAL))
    kept = _best_path(np.where(known, SWITCH, scores), SWITCH)
    speech = kept & ((who[:, NOBODY] < 0.7) | known)
    turns = []
    for (run,) in scipy.ndimage.find_objects(scipy.ndimage.label(kept)[0]):
        if len(heard := np.flatnonzero(speech[run])):
            turns.append((run.start, run.stop))
    return turns


def _best_path(scores: np.ndarray, switch: float) -> np.ndarray:
    """The frames to keep so that their scores, less `switch` for each change, have the highest sum (Viterbi)."""
    leads = [0.0]  # of the best path that keeps this frame over the best that does not
    for score in scores.tolist():
        leads.append(min(max(leads[-1], -switch), switch) + score)
    kept = [leads[-1] > 0]
    for lead in leads[-2:0:-1]:
        kept.append(lead > 0 if abs(lead) > switch else kept[-1])
    return np.array(kept[::-1])

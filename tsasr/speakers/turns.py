"""Which stretches are the target's, from the extractor's view of each frame and the speaker encoder's.

The extractor is sharp in time and knows overlap. The encoder is coarse, but was trained on thousands of voices.
"""

import numpy as np
import scipy.ndimage

from tsasr.methods.extractor import BOTH, NOBODY, OTHER, TARGET

AGAINST, FOR = 4.5, 1.8  # the most, in nats, that the extractor's word on one frame counts
OVERLAP = 4.0  # nats more for a frame with two talkers, where the encoder is not heard
TRUST = 20.0  # nats for each unit of the encoder's likeness
SWITCH = 100.0  # nats for a change of talker in the middle of speech
IN_PAUSE = 0.12  # the share of that in a pause
DEPTH = 42.0  # dB by which a whole pause is below the speech around it
SECOND = 31  # frames


def choose_turns(who: np.ndarray, likeness: np.ndarray, levels: np.ndarray, known: np.ndarray) -> list[tuple[int, int]]:
    """Spans of frames. For each frame there are the probabilities (T, 4) of who speaks, the encoder's likeness to the
    target, which is 0 if it cannot tell, the level in dB, and whether it is the anchor's.
    """
    speech = 1 - who[:, NOBODY]
    odds = np.log((who[:, TARGET] + who[:, BOTH] + 1e-6) / (who[:, OTHER] + 1e-6)).clip(-AGAINST, FOR)
    alone = 1 - scipy.ndimage.uniform_filter1d(who[:, BOTH], SECOND)
    scores = speech * (odds + OVERLAP * who[:, BOTH] + TRUST * alone * likeness)
    dips = scipy.ndimage.maximum_filter1d(levels, SECOND) - scipy.ndimage.uniform_filter1d(levels, 3)
    costs = SWITCH * (IN_PAUSE + (1 - IN_PAUSE) * speech * (1 - (dips / DEPTH).clip(0, 1)))
    runs = scipy.ndimage.find_objects(scipy.ndimage.label(best_path(np.where(known, 2 * SWITCH, scores), costs))[0])
    return [(run.start, run.stop) for (run,) in runs if ((speech[run] > 0.5) | known[run]).any()]


def best_path(scores: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The frames to keep for the highest sum of their scores, less the cost of each frame at which that changes."""
    leads = [0.0]  # of the best path that keeps a frame over the best that does not
    for score, cost in zip(scores.tolist(), costs.tolist(), strict=True):
        leads.append(min(max(leads[-1], -cost), cost) + score)
    kept = [leads[-1] > 0]
    for lead, cost in zip(leads[-2:0:-1], costs[:0:-1].tolist(), strict=True):
        kept.append(lead > 0 if abs(lead) > cost else kept[-1])
    return np.array(kept[::-1])

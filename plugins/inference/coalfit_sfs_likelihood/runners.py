"""Which starts have reached the same place, which may yet win, and which may be stranded.

In log coordinates, the likelihood levels off into a plateau as a time or a rate nears 0. Noise can
carry a start there, and then hides the slope that leads back.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs
import numpy as np

from coalfit.toolkit.space import Space
from coalfit_sfs_likelihood.climbing import Summit

PLATEAU_ERROR = 1.0
"""A coordinate with a larger standard error may be on a plateau."""
PROBE_QUANTILE = 0.25
_DOUBT = 0.5


@attrs.frozen(eq=False)
class Runner:
    """A start's progress, with the others that reached the same place."""

    starts: tuple[int, ...]
    summit: Summit


def ranked(runners: Sequence[Runner]) -> list[Runner]:
    return sorted(runners, key=lambda runner: -runner.summit.height)


def hopeful(runners: Sequence[Runner], tolerance: float, share: float) -> list[Runner]:
    """Those that may yet prove as good as the best. Early on, `share` of its misfit is allowed."""
    best = runners[0].summit
    allowance = 8 * tolerance + share * abs(best.height)
    return [
        runner
        for runner in runners
        if best.height - runner.summit.height
        <= allowance + 3 * math.hypot(best.error, runner.summit.error)
    ]


def merged(runners: Sequence[Runner], tolerance: float) -> list[Runner]:
    """Join those that differ by no more than noise, in the directions that are well measured."""
    kept: list[Runner] = []
    for runner in ranked(runners):
        for index, leader in enumerate(kept):
            if joined := _joined(leader, runner, tolerance):
                kept[index] = joined
                break
        else:
            kept.append(runner)
    return ranked(kept)


def _joined(leader: Runner, follower: Runner, tolerance: float) -> Runner | None:
    """Both as one, if they coincide. One that can tell their places apart is off any plateau."""
    first, second = leader.summit, follower.summit
    if not (first.settled and second.settled):
        return None
    apart, slack = first.x - second.x, 4 * (first.loss + second.loss + tolerance)
    lead, error = first.height - second.height, math.hypot(first.error, second.error)
    distances = [apart @ own.point.information(0, _DOUBT) @ apart / 2 for own in (first, second)]
    if lead > slack + 3 * error or min(distances) > slack:
        return None
    if distances[1] > slack and lead < error:
        leader, follower = follower, leader
    return Runner(leader.starts + follower.starts, leader.summit)


def flat_coordinates(summit: Summit) -> np.ndarray:
    if not len(summit.x):
        return np.zeros(0, bool)
    return np.linalg.inv(summit.point.information(0, _DOUBT)).diagonal() > PLATEAU_ERROR**2


def off_plateau(space: Space, summit: Summit) -> np.ndarray | None:
    """The summit with its flat coordinates moved well into their ranges, if it has any."""
    inside = space.coordinates(np.full((1, len(summit.x)), PROBE_QUANTILE))[0]
    moved = flat_coordinates(summit) & (np.abs(inside - summit.x) > PLATEAU_ERROR)
    x = np.where(moved, inside, summit.x)
    return x if moved.any() and space.draw(x) else None

"""Searching the rotations for the U at which an estimator does worst."""

from collections.abc import Callable, Iterator

import numpy as np

from simlab.base.arrays import Floats
from simlab.groups import TracePrior
from simlab.montecarlo.search import worst_of
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.placements import sparse_frame

_STRUCTURED_ENTRIES = 2**24
_RANDOM_STARTS = 96
_PROBES = 12
_STEP_ANGLES = (0.05, 0.15, 0.4, 0.8)


def search(
    model: EigenspaceModel,
    losses: Callable[[Floats, Chunk], Floats],
    pilot: Pilot,
    *,
    budget: int,
    largest_chunk: int,
) -> Floats:
    """Spend about `budget` replicates: half on many starts, and half on climbing from the worst."""

    def worst(frames: list[Floats], label: str, share: int) -> Floats:
        return worst_of(
            frames, losses, pilot, budget=share, largest_chunk=largest_chunk, label=label
        )

    rng = pilot.chunk("candidates", 0).rng()
    room = max(min(_STRUCTURED_ENTRIES // model.p**2, budget // 8), 8)
    starts = [frame for frame, _ in zip(_starts(model, rng), range(room), strict=False)]
    path = [worst(starts, "starts", budget // 3)]
    for step in range(min(budget // 250, 24)):
        chunk = pilot.chunk(f"slope {step}", min(4, largest_chunk))
        slope = _slope(model, path[-1], losses, chunk)
        moves = [path[-1], *(_turned(path[-1], angle * slope) for angle in _STEP_ANGLES)]
        path.append(worst(moves, f"step {step}", 100))
    # Noise can make a step lower the risk, so compare points along the whole path once more.
    return worst(path[::-1][::3] + path[:1], "path", budget // 6)


def describe(model: EigenspaceModel, frame: Floats) -> str:
    """Where a U puts the target, in a few words."""
    shares = (frame[:, model.indices] ** 2).sum(axis=1) / model.d
    top = [at for at in np.argsort(-shares, kind="stable")[:3] if shares[at] >= 0.005]
    listed = ", ".join(f"{shares[at]:.0%} on x{at + 1}" for at in top)
    return f"worst target found: {listed or 'spread over all coordinates'}"


def _starts(model: EigenspaceModel, rng: np.random.Generator) -> Iterator[Floats]:
    """Blocks of every size, then the target on each coordinate in turn, among random frames."""
    p, prior = model.p, TracePrior(model.p, 0.0)
    for support in sorted({min(2**k, p) for k in range(p.bit_length() + 1)}, reverse=True):
        frame = sparse_frame(model, support, p)
        yield from (frame, frame[::-1], frame[:, ::-1])
    for shift in range(1, max(p, _RANDOM_STARTS)):
        if shift < p:
            yield np.roll(np.eye(p), shift, axis=0)
        if shift < _RANDOM_STARTS:
            yield prior.sample(1, rng)[0]


def _slope(
    model: EigenspaceModel, frame: Floats, losses: Callable[[Floats, Chunk], Floats], chunk: Chunk
) -> Floats:
    """The skew matrix of unit size along which the loss seems to rise, from random probes."""
    rng, slope = chunk.rng("probes"), np.zeros_like(frame)
    for _ in range(_PROBES):
        probe = np.zeros_like(frame)
        probe[:, model.indices] = rng.standard_normal((model.p, model.d))
        probe = _unit(probe - probe.T)
        ahead, behind = (losses(_turned(frame, angle * probe), chunk) for angle in (0.3, -0.3))
        slope += (ahead - behind).sum() * probe
    return _unit(slope) if slope.any() else probe


def _unit(skew: Floats) -> Floats:
    return skew * float(np.sqrt(2) / np.linalg.norm(skew))


def _turned(frame: Floats, skew: Floats) -> Floats:
    """U times the Cayley transform of a skew matrix."""
    identity = np.eye(len(frame))
    return frame @ np.linalg.solve(identity - skew / 2, identity + skew / 2)

"""The setting `at`: a fixed U in place of the prior, or a search for the worst one."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import BadInput, InvalidCell, unknown
from simlab.base.settings import Settings
from simlab.base.tabular import read_matrix
from simlab.montecarlo.protocol import Scalar
from simlab.problems.eigenspace.model import Model

_ROUNDING = 0.02


@dataclass(frozen=True, eq=False)
class Placement:
    """Where the truth is put.

    Attributes
    ----------
    name
        The truth's name: identity, sparse, file or worst.
    identity
        What it means, as JSON values: a file's numbers rather than its path.
    parameters
        Its columns in the tables.
    """

    name: str
    identity: object
    parameters: dict[str, Scalar]
    build: Callable[[], Floats] | None = None

    @cached_property
    def frame(self) -> Floats | None:
        """U, (p, p), or None if it is to be searched for."""
        return self.build() if self.build else None


def placement(settings: Settings, model: Model) -> Placement | None:
    """Read `at`. None means that U is drawn from the prior."""
    at = settings.get("at", "prior")
    if not isinstance(at, str | Path):
        raise BadInput(f"at must be a name or a file's path, got {at!r}. Save a basis as .npy.")
    if at == "prior":
        return None
    if at == "worst":
        return Placement(at, at, {"at": at})
    if at == "identity":
        return Placement(at, at, {"at": at}, partial(np.eye, model.p))
    if at == "sparse":
        support = settings.integer("support", max(min(4, model.p // model.d), 2))
        if support > model.p:
            raise InvalidCell(f"support = {support} is more than p = {model.p}. Lower support.")
        columns: dict[str, Scalar] = {"at": at, "support": support}
        return Placement(at, columns, columns, partial(sparse_frame, model, support))
    path = Path(at).expanduser()
    if not path.is_file():
        names = ["prior", "identity", "sparse", "worst"]
        raise unknown("value of at", str(at), names, "the path of a file that exists")
    basis = _read_basis(path.resolve(), path.stat().st_mtime_ns)
    _check_shape(path, basis, model)
    return Placement("file", digest(basis), {"at": str(at)}, partial(completed, model, basis))


def sparse_frame(model: Model, support: int) -> Floats:
    """A U made of cosine bases on blocks of `support` coordinates.

    The target's vectors are the smoothest, one to a block as far as the blocks go, so with
    d·support ≤ p each is constant on its own block.
    """
    frame, frequencies = np.zeros((model.p, model.p)), np.zeros(model.p)
    for start in range(0, model.p, support):
        steps = np.arange(min(support, model.p - start))
        block = np.cos(np.pi * np.outer(steps + 0.5, steps) / len(steps))
        frame[np.ix_(start + steps, start + steps)] = block / np.linalg.norm(block, axis=0)
        frequencies[start + steps] = steps
    return _target_first(model, frame[:, np.argsort(frequencies, kind="stable")])


def completed(model: Model, basis: Floats) -> Floats:
    """A U from all of its columns, or from the target's."""
    if basis.shape[1] == model.p:
        return basis
    rest = np.linalg.qr(basis, mode="complete")[0][:, model.d :]
    return _target_first(model, np.hstack([basis, rest]))


def _target_first(model: Model, columns: Floats) -> Floats:
    """The U whose target is spanned by the first d of the columns."""
    frame = np.empty_like(columns)
    frame[:, np.r_[model.indices, np.delete(np.arange(model.p), model.indices)]] = columns
    return frame


@functools.lru_cache(maxsize=16)
def _read_basis(path: Path, modified: int) -> Floats:
    """The file's columns, scaled to unit length and cleared of the rounding of their digits."""
    columns = read_matrix(path)
    if len(columns) < columns.shape[1]:
        raise BadInput(f"{path} has shape {columns.shape}. Save the vectors as columns.")
    lengths = np.linalg.norm(columns, axis=0)
    if not lengths.all():
        raise BadInput(f"Column {lengths.argmin() + 1} of {path} is zero. Give a direction.")
    columns = columns / lengths
    cosines = np.abs(np.triu(columns.T @ columns, 1))
    if cosines.max() > _ROUNDING:
        first, second = np.argwhere(cosines == cosines.max())[0] + 1
        raise BadInput(
            f"Columns {first} and {second} of {path} have cosine {cosines.max():.2g}, and "
            "eigenvectors must be orthogonal. Orthogonalise them."
        )
    left, _, right = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(left @ right)


def _check_shape(path: Path, basis: Floats, model: Model) -> None:
    p, d = model.p, model.d
    if basis.shape not in ((p, p), (p, d)):
        raise InvalidCell(
            f"{path} has shape {basis.shape}, and with p = {p}, d = {d} it must be ({p}, {p}) or "
            f"({p}, {d}). Change the file, p or d."
        )
    if basis.shape[1] < p and (~model.in_target).sum() > 1:
        raise InvalidCell(
            f"{path} gives only the target's {d} columns, but the other eigenvalues differ, so "
            f"their directions matter too. Give all {p} columns."
        )

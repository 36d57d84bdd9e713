"""The setting `at`: a fixed U in place of the prior, or a search for the worst one."""

import functools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.digest import digest
from simlab.base.errors import BadInput, BadOutput, InvalidCell, unknown
from simlab.base.returned import real_array
from simlab.base.settings import Setting, Settings
from simlab.files.tabular import read_matrix
from simlab.montecarlo.protocol import Scalar
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.parts import Prior, Value
from simlab.problems.eigenspace.model.priors.haar import has_few_spikes
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

AT = Setting.value(
    "at",
    "prior",
    "[Where U is](estimators.md#the-risk-at-one-u-and-the-worst-case): drawn from the `prior`, "
    "fixed at `identity`, `sparse` or the columns of a file or an array, or searched for as the "
    "`worst`.",
    holds_matrix=True,
)
SUPPORT = Setting.integer(
    "support",
    None,
    "The number of coordinates of each of the target's vectors.",
    unset="4, or fewer to fit",
    when="at=sparse",
)
_ROUNDING = 0.02


@dataclass(frozen=True, eq=False)
class Placement(Prior):
    """A prior with all its mass at one U.

    Attributes
    ----------
    name
        The truth's name: identity, sparse, sparse_point, file, worst or searched.
    build
        Makes U, or enough of its leading columns. It is None if U is to be searched for.
    columns
        Its columns in the tables.
    content
        A digest of a file's numbers, which identify it in place of its path.
    """

    name: str
    build: Callable[[], Floats] | None
    columns: dict[str, Scalar] = field(default_factory=dict)
    content: str = ""

    @cached_property
    def frame(self) -> Floats:
        assert self.build is not None
        return self.build()

    @property
    def parameters(self) -> dict[str, Scalar]:
        return self.columns

    @property
    def law(self) -> Any:
        return self.content or self.columns

    def draw(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        return np.broadcast_to(self.frame, (size, *self.frame.shape))

    def shared(self, chunk: Chunk, key: object, compute: Callable[[], Value]) -> Value:
        """Nothing is kept, since a search tries hundreds of U on one chunk."""
        return compute()


def placement(settings: Settings, model: EigenspaceModel) -> Placement | None:
    """Read `at`. None means that U is drawn from the prior."""
    at, spikes = settings[AT], model.spectrum.above_bulk
    count = spikes if has_few_spikes(model.spectrum) and model.depth <= spikes else model.p
    if not isinstance(at, str | Path):
        basis, content = _basis(_given_columns(at), "the array `at`")
        _check_shape("The array `at`", basis, model)
        columns: dict[str, Scalar] = {"at": f"array {content[:6]}"}
        return Placement("file", partial(_completed, model, basis, count), columns, content)
    if at == "prior":
        return None
    if at == "worst":
        return Placement(at, None, {"at": at})
    if at == "identity":
        return Placement(at, partial(np.eye, model.p, count), {"at": at})
    if at == "sparse":
        support = settings.read(SUPPORT, default=min(4, model.p // model.d))
        if support * model.d > model.p:
            raise InvalidCell(
                f"at=sparse gives each of the {model.d} vectors its own support={support} "
                f"coordinates, and p={model.p} has too few. Lower support to {model.p // model.d}."
            )
        build = partial(sparse_frame, model, support, count)
        # Bounds for the sparse prior do not hold at one sparse U, so the two need different names.
        name = "sparse_point" if model.prior.name == at else at
        return Placement(name, build, {"at": at, "support": support})
    path = Path(at).expanduser()
    if not path.is_file():
        names = ["prior", "identity", "sparse", "worst"]
        raise unknown("value of at", str(at), names, "the path of a file that exists")
    basis, content = _read_basis(path.resolve(), path.stat().st_mtime_ns)
    _check_shape(path, basis, model)
    return Placement("file", partial(_completed, model, basis, count), {"at": str(at)}, content)


def sparse_frame(model: EigenspaceModel, support: int, count: int) -> Floats:
    """The first `count` columns of a U made of cosine bases on blocks of `support` coordinates.

    The target's vectors are the smoothest, one to a block as far as the blocks go, so with
    d·support ≤ p each is constant on its own block.
    """
    smoothest_first = np.argsort(np.arange(model.p) % support, kind="stable")
    frame = np.zeros((model.p, count))
    for column, place in enumerate(smoothest_first[_target_first(model)[:count]]):
        start, frequency = place - place % support, place % support
        steps = np.arange(min(support, model.p - start))
        wave = np.cos(np.pi * (steps + 0.5) * frequency / len(steps))
        frame[start + steps, column] = wave / np.linalg.norm(wave)
    return frame


def _completed(model: EigenspaceModel, basis: Floats, count: int) -> Floats:
    """At least `count` leading columns of U, from all of its columns or from the target's."""
    if basis.shape[1] in (model.p, count):
        return basis
    rest = np.linalg.qr(basis, mode="complete")[0][:, model.d :]
    return np.hstack([basis, rest])[:, _target_first(model)]


def _target_first(model: EigenspaceModel) -> Integers:
    """Each eigenvector's place in a list that starts with the target's."""
    return np.argsort(np.r_[model.indices, np.delete(np.arange(model.p), model.indices)])


@functools.lru_cache(maxsize=16)
def _read_basis(path: Path, modified: int) -> tuple[Floats, str]:
    return _basis(read_matrix(path), path)


def _given_columns(at: Any) -> Floats:
    with suppress(BadOutput, ValueError):
        columns = real_array(at)
        if columns.ndim in (1, 2) and np.isfinite(columns).all():
            return np.ascontiguousarray(columns.reshape(len(columns), -1))
    raise BadInput(f"at must be a name, a file, or columns of finite real numbers; got {at!r}.")


def _basis(written: Floats, source: str | Path) -> tuple[Floats, str]:
    """The columns, made exactly orthonormal, and a digest of them as they are written."""
    columns = written
    if len(columns) < columns.shape[1]:
        raise BadInput(f"{source} has shape {columns.shape}. Give the vectors as columns.")
    lengths = np.linalg.norm(columns, axis=0)
    if not lengths.all():
        raise BadInput(f"Column {lengths.argmin() + 1} of {source} is zero. Give a direction.")
    columns = columns / lengths
    cosines = np.abs(np.triu(columns.T @ columns, 1))
    if cosines.max() > _ROUNDING:
        first, second = np.argwhere(cosines == cosines.max())[0] + 1
        raise BadInput(
            f"Columns {first} and {second} of {source} have cosine {cosines.max():.2g}, and "
            "eigenvectors must be orthogonal. Orthogonalise them."
        )
    left, _, right = np.linalg.svd(columns, full_matrices=False)
    return left @ right, digest(written)


def _check_shape(source: str | Path, basis: Floats, model: EigenspaceModel) -> None:
    p, d = model.p, model.d
    if basis.shape not in ((p, p), (p, d)):
        raise InvalidCell(
            f"{source} has shape {basis.shape}, and with p = {p}, d = {d} it must be ({p}, {p}) or "
            f"({p}, {d}). Change it, p or d."
        )
    if basis.shape[1] < p and (~model.in_target).sum() > 1:
        raise InvalidCell(
            f"{source} gives only the target's {d} columns, but the other eigenvalues differ, so "
            f"their directions matter too. Give all {p} columns."
        )

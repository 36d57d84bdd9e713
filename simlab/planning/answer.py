"""The planner's two answers, in words and as tables: a plan, and the accuracy at a given size."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from filelock import FileLock

from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.base.outputs import refuse_foreign, write_atomically
from simlab.montecarlo.protocol import Scalar
from simlab.planning.crossing import SampleSize

_MEANINGS = {
    "proven": "No method succeeds below",
    "best": "The best method succeeds at",
    "pca": "PCA succeeds at",
}


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What both answers share. `Plan` describes these attributes."""

    file_name: ClassVar[str]

    parameters: dict[str, Scalar]
    read: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """The column `plan`, which tells this answer from others in the same file."""
        return digest(self.parameters)[:16]

    @property
    def table(self) -> pd.DataFrame:
        """The answer's rows, each with the settings and the notes."""
        notes = {"notes": " ".join([*self.read, *self.notes])}
        return pd.DataFrame(
            {"plan": self.key} | self.parameters | row | notes for row in self._rows()
        )

    @classmethod
    def path_in(cls, out: str | Path) -> Path:
        """Where such answers are stored. A file there that simlab did not write is refused."""
        path = Path(out).expanduser() / cls.file_name
        refuse_foreign([path], _holds_answers)
        return path

    def save(self, out: str | Path) -> Path:
        """Add `table` to its file in the folder `out`, in place of any rows with these settings."""
        path, table = self.path_in(out), self.table
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Another run may be adding its own answer.
            with FileLock(path.with_name(".plan.lock")):
                if path.exists():
                    earlier = pd.read_parquet(path)
                    table = pd.concat([earlier[earlier["plan"] != self.key], table])
                # Parquet takes one type a column, so a mixture of numbers and text becomes text.
                mixed = [k for k in table if pd.api.types.infer_dtype(table[k]).startswith("mixed")]
                table = table.astype(dict.fromkeys(mixed, "string"))
                write_atomically(path, table.to_parquet(index=False))
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot add the plan to {path}: {error}. Choose another out.") from None
        return path

    def _rows(self) -> list[dict[Any, Any]]:
        raise NotImplementedError


@dataclass(frozen=True)
class Plan(Answer):
    """How many rows a goal needs, as `plan` returns it. Printing it gives the answer in words.

    Attributes
    ----------
    goal : str
        The goal, in words.
    proven : SampleSize
        With fewer rows, every method fails for some U.
    best, pca : SampleSize
        The least numbers of rows with which the best method and PCA succeed. All three sizes are
        infinite if the pilot is a series that is not stationary.
    parameters : dict
        The settings.
    read, notes : tuple of str
        How the input was understood, and what limits the answer.
    table : DataFrame
        A row for each size, with `method`, `n`, `n_low` and `n_high`. `save(out)` adds it to
        `out/plan.parquet`.

    Examples
    --------
    >>> import simlab
    >>> answer = simlab.plan(height=4, p=10, d=1)
    >>> answer.table["method"].tolist(), answer.proven.n <= answer.pca.n
    (['proven', 'best', 'pca'], True)
    """

    file_name = "plan.parquet"

    goal: str
    proven: SampleSize
    best: SampleSize
    pca: SampleSize

    def _rows(self) -> list[dict[str, Any]]:
        sizes = {name: map(float, getattr(self, name)) for name in _MEANINGS}
        return [
            {"method": name, "n": n, "n_low": low, "n_high": high, "goal": self.goal}
            for name, (n, low, high) in sizes.items()
        ]

    def __str__(self) -> str:
        lines = list(map(self._line, _MEANINGS)) if math.isfinite(self.pca.low) else []
        return _paragraphs(self.read, [f"Goal: {self.goal}."], lines, self.notes)

    def _line(self, name: str) -> str:
        n, low, high = getattr(self, name)
        confidence = self.parameters.get("confidence")  # Only a pilot's plan has one.
        kind = f"{confidence:.0%} range" if confidence else "95% interval"
        upper = f"to {high:,.0f}" if math.isfinite(high) else "or more"
        remark = f"{kind} {low:,.0f} {upper}"
        if name == "proven":
            rows = "independent Gaussian rows with the estimated spectrum"
            remark = f"proven for {rows}; {remark}" if confidence else "proven"
        size = f"n = {n:,.0f}" if math.isfinite(n) else "n unknown"
        return f"  {_MEANINGS[name]:<29}{size:<14} ({remark})"


@dataclass(frozen=True, eq=False)
class Accuracy(Answer):
    """How good PCA's components are with n rows, as `plan` returns it when `n` is set.

    Printing it gives the table in words, and `simlab.plot` draws it.

    Attributes
    ----------
    angles : DataFrame
        A row for each leading component and subspace: its `kind` and number `k`; the expected
        `angle` to the truth in degrees, which for a subspace is the largest one; the range from
        `low` to `high` in which one sample's angle falls; the `least` expected angle of any
        method; whether the gap is `resolved`; and whether it can be `trusted`.
    trusted : list of int
        The dimensions of the leading subspaces that can be trusted.
    parameters, read, notes, table
        As for `Plan`. `save(out)` adds `table` to `out/components.parquet`.

    Examples
    --------
    >>> import simlab
    >>> simlab.plan(spectrum="explicit", values=[9, 3, 3, 0.5], n=400).trusted
    [1, 3]
    """

    file_name = "components.parquet"

    angles: pd.DataFrame

    @property
    def trusted(self) -> list[int]:
        return list(self.angles.query("trusted and (kind == 'subspace' or k == 1)")["k"])

    def _rows(self) -> list[dict[Any, Any]]:
        return self.angles.to_dict("records")

    def __str__(self) -> str:
        if self.angles["angle"].isna().all():
            return _paragraphs(self.read, self.notes)
        n, angle, confidence = (
            self.parameters[key] for key in ("n", "trusted_angle", "confidence")
        )
        layout = "  {:<16}{:>9}{:>18}{:>16}   {}".format
        lines = [layout("", "expected", f"{confidence:.0%} range", "least possible", "gap")]
        for row in self._rows():
            gap = "resolved" if row["resolved"] else "not resolved"
            expected, low, high, least = (
                _degrees(row[key]) for key in ("angle", "low", "high", "least")
            )
            lines.append(layout(_name(row), expected, f"{low} to {high}", least, gap))
        trusted = [_name(row) for row in self._rows() if row["trusted"]]
        rule = f"a resolved gap, and a range under {angle:g}°"
        verdict = f"Can be trusted ({rule}): {', '.join(trusted) or 'none of them'}."
        title = f"With n = {n:,}, PCA's angle to the truth (for a subspace, its largest angle):"
        return _paragraphs(self.read, [title], lines, self.notes, [verdict])


def _holds_answers(path: Path) -> bool:
    try:
        # Given a path, pandas would open it twice, and another run may replace it in between.
        return {"plan", "notes", "seed"} <= set(pd.read_parquet(io.BytesIO(path.read_bytes())))
    except (OSError, ValueError):
        return False


def _paragraphs(*paragraphs: Sequence[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _name(row: dict[str, Any]) -> str:
    return f"component {row['k']}" if row["kind"] == "component" else f"subspace 1–{row['k']}"


def _degrees(angle: float) -> str:
    return f"{angle:.1f}°" if angle >= 0.95 else f"{angle:.2g}°"

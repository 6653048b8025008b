"""From a fitted estimator to one forest over raw columns.

1. `parts` takes the estimator apart, and `trace` follows each raw column through the steps.
2. `columns` settles which are categorical, and what the estimator refuses.
3. `stairs` and `folding` find each input of the forest as a staircase over its raw column.
4. The engine moves the splits, `heads` adds what follows the forest, and `check` compares.
"""

from __future__ import annotations

import contextlib
import copy
import json
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .._native import Forest
from .._table import objects
from ..errors import ConversionError, ModelError
from . import boosters, check, columns, heads
from .folding import Folding, Input
from .guess import guess_rows
from .parts import Parts, column_names, take_apart
from .rows import as_in_training
from .sample import Sample
from .trace import read_columns, same


def to_forest(
    estimator: Any, rows: Any, all_trees: bool, explain: bool
) -> tuple[Forest, list[str]]:
    """The checked forest of an estimator, and what its owner should know."""
    if all_trees:
        estimator = copy.deepcopy(estimator)
        for member in take_apart(estimator).members:
            boosters.forget_early_stopping(member.estimator)
    parts = take_apart(estimator)
    if not hasattr(parts.members[0].estimator, "predict"):
        raise ConversionError(
            f"this {type(estimator).__name__} does not predict; give a fitted estimator or booster"
        )
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # Probes are unseen, missing and extreme on purpose.
        warnings.simplefilter("ignore")
        rows = guess_rows(estimator, parts.members[0]) if rows is None else rows
        names = column_names(estimator)
        sample = Sample(as_in_training(rows, names, parts.members[0]), names)
        conversion = _Conversion(estimator, parts, sample)
        try:
            forest = conversion.run(explain)
        except (ConversionError, MemoryError):
            raise
        except ModelError as error:
            raise ConversionError(str(error)) from None
        except Exception as error:  # The owner's own steps can raise anything.
            raise ConversionError(
                f"the steps fail on made-up rows ({type(error).__name__}: {error}); let functions "
                "take any number as a float, or replace the custom part by a built-in one"
            ) from error
    return forest, conversion.notes


class _Conversion:
    def __init__(self, estimator: Any, parts: Parts, sample: Sample) -> None:
        self.parts, self.sample = parts, sample
        self.predict = partial(check.expected, estimator)
        self.notes: list[str] = []
        try:
            self.expected = self.predict(sample.rows)
        except Exception as error:
            raise ConversionError(
                f"the estimator does not predict these rows ({type(error).__name__}: {error}); fit "
                "it, and give rows that are like its training rows"
            ) from error

    def run(self, explain: bool) -> Forest:
        with _unchecked():
            foldings = [Folding(member, self.sample, explain) for member in self.parts.members]
            columns.require_training_types(self.sample)
            self._settle_narrow_integers(foldings[0])
        used = {origin.column for folding in foldings for origin in folding.stage.origins}
        # Which of them a selector then drops is the owner's secret, so all count alike.
        used |= {at for at, column in enumerate(self.sample.columns) if column.is_encoded}
        columns.classify(self.sample, used, self.predict)
        self._settle_unseen(foldings, used)
        with _unchecked():
            inputs = [folding.inputs() for folding in foldings]
        everything = [each for some in inputs for each in some]
        awkward = check.awkward_rows(self.sample, everything, self.predict)

        schema = self._schema(foldings, everything)
        forests = [folding.trees.forest for folding in foldings]
        for forest, folding, some in zip(forests, foldings, inputs, strict=True):
            forest.fold(some, json.dumps(schema | {"output": folding.trees.output}))
        self._note_early_stopping(foldings[0].member.estimator)
        return self._checked(forests, foldings, awkward)

    def _checked(self, forests: list[Forest], foldings: list[Folding], awkward: Any) -> Forest:
        rounding = max(folding.trees.rounding for folding in foldings)
        trials = [
            (self.sample.rows, self.expected, "the rows of X"),
            (
                awkward,
                self.predict(awkward),
                "the rows made of thresholds, gaps and new categories",
            ),
        ]
        calibrated, forest = self.parts.calibrated, forests[0]
        # A steep step magnifies a float32 library's rounding, so its folds are compared instead.
        is_steep = calibrated is not None and calibrated.method == "isotonic" and rounding > 0
        for fold, folding in zip(forests, foldings, strict=True) if is_steep else []:
            for rows, _, what in trials:
                wanted = check.expected(folding.member.estimator, folding.given.run(rows))
                check.compare(fold, rows, wanted, rounding, what)

        if calibrated is not None:
            forest = heads.calibrate(calibrated, forests, is_float32=rounding > 0)
        elif len(forests) > 1:
            forest = heads.side_by_side(forests)
        if self.parts.target is not None:
            forest = heads.untransform(self.parts.target, forest)
        for rows, wanted, what in trials:
            if is_steep:
                self._note_steep_steps(forest, rows, wanted, what)
            else:
                check.compare(forest, rows, wanted, rounding, what)
        return forest

    def _settle_narrow_integers(self, folding: Folding) -> None:
        """Steps widen them to float32 or float64, by their neighbours. Probes must do the same."""
        sample, stage = self.sample, folding.stage
        types = [column.cells.dtype for column in sample.columns]
        narrow = [
            at for at, dtype in enumerate(types) if dtype.kind in "iub" and dtype.itemsize < 4
        ]
        probe, inputs = sample.varied(256), range(len(stage.origins))
        wanted = read_columns(stage.run(sample.build(probe)), inputs) if narrow else []
        for at in narrow:
            if sample.columns[at].is_truth and sample.columns[at].is_encoded:
                continue
            widened = stage.run(sample.build(probe | {at: probe[at].astype(np.float64)}))
            if not all(map(same, read_columns(widened, inputs), wanted)):
                sample.columns[at].float_type = np.float32

    def _settle_unseen(self, foldings: list[Folding], used: set[int]) -> None:
        """A column takes unseen categories if the estimator makes one and the same of them all."""
        listed = {at: self.sample.columns[at] for at in sorted(used)}
        listed = {at: column for at, column in listed.items() if column.categories is not None}
        probe = {at: objects(columns.strangers(c)) for at, c in listed.items()}
        taken = self.sample.screen(probe, self.predict)
        is_open = {at: len(cells) == 2 for at, cells in taken.items()}
        for folding in foldings:
            for at, heights in folding.heights(taken).items():
                is_open[folding.stage.origins[at].column] &= same(heights[:1], heights[1:])
        for at, column in listed.items():
            extra = columns.from_the_sample_alone(column)
            if is_open.get(at):
                # Values that only X holds are unseen, and clients have no business knowing them.
                column.stranger, unseen = taken[at][0], set(extra)
                column.categories = [c for c in column.categories or [] if c not in unseen]
            elif column.rewritten_by or any(not isinstance(value, bool) for value in extra):
                self.notes.append(
                    f"the rule that {column.rewritten_by or 'the estimator'} has for column "
                    f'"{column.name}" cannot be listed, so the model takes only the '
                    f"{len(column.categories or [])} values that X and the encoders hold, and "
                    "clients see them; apply that step before the pipeline to lift this"
                )

    def _schema(self, foldings: list[Folding], inputs: list[Input]) -> dict[str, Any]:
        features = [columns.describe(column) for column in self.sample.columns]
        for folding in foldings:
            own = json.loads(folding.trees.forest.schema())["features"]
            for at, origin in enumerate(folding.stage.origins):
                if self.sample.columns[origin.column].is_hashed:
                    self._require_hashed(folding, at)
                    features[origin.column]["categories"] = own[at]["categories"]
        # Shorter keys are half the work, and as exact if no stair begins inside a float32.
        starts = [np.array([start for start, _ in stairs[1:]]) for _, _, stairs in inputs]
        is_numeric = [self.sample.columns[column].categories is None for column, _, _ in inputs]
        begins = np.concatenate(
            [[], *(s for s, keep in zip(starts, is_numeric, strict=True) if keep)]
        )
        fits = (begins.astype(np.float32) != np.nextafter(begins, -np.inf).astype(np.float32)).all()
        precision = "Float32" if fits else "Float64"
        return {"features": features, "named": self.sample.is_named, "precision": precision}

    def _require_hashed(self, folding: Folding, at: int) -> None:
        origin = folding.stage.origins[at]
        if not (origin.is_raw and at in folding.trees.hashed):
            raise ConversionError(
                f'column "{self.sample.columns[origin.column].name}" reaches CatBoost both as a '
                "category and through another step; keep one of the two"
            )

    def _note_early_stopping(self, estimator: Any) -> None:
        is_bare = boosters.xgboost_of(estimator) is estimator
        best = estimator.attr("best_iteration") if is_bare else None
        if best is not None and int(best) + 1 < estimator.num_boosted_rounds():
            self.notes.append(
                "this booster stopped early, and all its trees count, as in Booster.predict; to "
                "stop at the best iteration, convert booster[: booster.best_iteration + 1]"
            )

    def _note_steep_steps(self, forest: Forest, rows: Any, wanted: Any, what: str) -> None:
        found = check.clear_results(forest, rows, what).probabilities
        is_right = check.agree(found, wanted.probabilities, 0.0)
        if is_right.mean() < 0.9:
            check.compare(forest, rows, wanted, 0.0, what)
        if not is_right.all():
            self.notes.append(
                f"{np.count_nonzero(~is_right)} of {what} lie on steep isotonic steps, "
                "where the booster's own float32 rounding moves a probability by up to "
                f"{np.abs(found - wanted.probabilities).max():.1e}; a sigmoid has no such steps"
            )


@contextlib.contextmanager
def _unchecked() -> Iterator[None]:
    """Lets extreme probes through scikit-learn's steps, where they may overflow."""
    sklearn = sys.modules.get("sklearn")
    with sklearn.config_context(assume_finite=True) if sklearn else contextlib.nullcontext():
        yield

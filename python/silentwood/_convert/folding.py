"""Turns one member's forest into a forest over the raw columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._table import Cells, Floats, is_sparse, objects
from ..errors import ConversionError
from . import boosters, scikit
from .parts import Member
from .sample import Probe, Sample, category_lists, one
from .stairs import Stairs, evaluate, sides, to_floats
from .trace import Survey, Tracer, around, read_columns, width

#: The raw column, the input for a missing cell, and the start and the input of each stair.
Input = tuple[int, float, list[tuple[float, float]]]


class Folding:
    """A member whose steps have been traced."""

    def __init__(self, member: Member, sample: Sample, explain: bool) -> None:
        self.member, self.sample, tracer = member, sample, Tracer(sample)
        self.given = tracer.steps(member.steps)
        self.stage = tracer.steps(scikit.own_steps(member.estimator), self.given)
        data = self.stage.run(sample.build({}))
        if member.steps and category_lists(data):
            # A step that makes categories of text knows only those of the rows that it is given.
            cells = {at: column.cells for at, column in enumerate(sample.columns)}
            data = self.stage.run(sample.build(cells))
        trees = scikit.read(member.estimator, explain)
        trees = trees or boosters.read(member.estimator, data, explain)
        if trees is None:
            raise ConversionError(
                f"{type(member.estimator).__name__} is not a supported forest; use XGBoost, "
                "LightGBM, CatBoost, or scikit-learn's trees, forests, AdaBoostClassifier, "
                "gradient boosting or IsolationForest"
            )
        self.trees, origins = trees, self.stage.origins
        self.cuts = [np.array(cuts) for cuts in trees.forest.thresholds()]
        if not len(origins) == width(data) == len(self.cuts):
            raise ConversionError(
                f"the forest takes {len(self.cuts)} columns, but its steps give {width(data)}; "
                "give X with the columns of the training rows"
            )

        tracer.encode(self.stage, trees.categories)
        looked_up = {*trees.categories, *trees.hashed}
        tracer.as_numbers([origin for at, origin in enumerate(origins) if at not in looked_up])
        for at in trees.hashed:
            sample.columns[origins[at].column].is_hashed |= origins[at].is_raw
        for at in trees.categories if trees.refuses_unseen else []:
            sample.columns[origins[at].column].is_closed |= origins[at].is_raw
        self.surveys = tracer.surveys

    def heights(self, probe: Probe) -> Probe:
        """The forest's inputs that follow from these raw cells."""
        inputs = range(len(self.cuts))
        return evaluate(self.sample, self.stage, probe, inputs, self.trees.read)

    def inputs(self) -> list[Input]:
        """How each input of the forest follows from its raw column, whose kind is now settled."""
        columns, origins = self.sample.columns, self.stage.origins
        starts: dict[int, Floats] = self._points()
        probe: Probe = dict(starts)
        used = {origin.column for origin in origins}
        for at in used:
            categories, stranger = columns[at].categories, columns[at].stranger
            if categories is not None:
                probe[at] = objects(categories + ([] if stranger is None else [stranger]))
                starts[at] = np.arange(len(probe[at]), dtype=float)
        heights = self.heights(probe)
        missing = self.heights({at: one(None) for at in used if not columns[at].required})

        inputs = []
        for at, origin in enumerate(origins):
            stairs = []
            if at in heights:
                side = sides(heights[at], self.cuts[at])
                if at in self.trees.hashed:
                    # Hashes are not on the scale of the cuts, so each has a stair of its own.
                    side = np.unique(heights[at], return_inverse=True)[1]
                begins = np.flatnonzero(np.diff(side, prepend=-2))
                kept = starts[origin.column][begins], heights[at][begins]
                stairs = list(zip(*(part.tolist() for part in kept), strict=True))
            # A required cell is never missing, and going with the lowest cells costs nothing.
            fallback = stairs[0][1] if stairs else np.nan
            inputs.append((origin.column, float(missing.get(at, [fallback])[0]), stairs))
        return inputs

    def _points(self) -> dict[int, Floats]:
        stairs, trees = Stairs(self.sample, self.stage), self.trees
        for survey in self.surveys:
            stairs.survey(survey)

        # The forest's own ways to go missing are a step like any other.
        def unmarked(data: Any, inputs: Sequence[int]) -> list[Cells]:
            return [cells.astype(np.float32) for cells in read_columns(data, inputs)]

        count = len(self.cuts)
        if trees.sentinel is not None:
            stairs.survey(Survey(self.stage, [around([trees.sentinel])] * count), unmarked)
        if trees.misses_gaps and is_sparse(self.stage.run(self.sample.build({}))):
            stairs.survey(Survey(self.stage, [around([0.0])] * count))
        # Hashes have no order. What is hashed has only the stairs of earlier steps, such as bins.
        cuts = [cuts[:0] if at in trees.hashed else cuts for at, cuts in enumerate(self.cuts)]
        stairs.survey(Survey(self.stage, cuts), trees.read)
        return {at: to_floats(points) for at, points in stairs.points.items()}

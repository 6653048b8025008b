"""What follows the forests: a calibration, several targets, or the inverse of a transformed one."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from .._native import TIE, Forest
from .._table import Floats
from ..errors import ConversionError
from .trees import Output, regression, with_classes

#: Isotonic curves are steep in places, so their margins get ten more bits of fixed point.
_MAGNIFIED = 1024.0
#: How far, as a share, a float32 library's response may lie from the exact one.
_FLOAT32_RESPONSE = 1e-6
_Function = Callable[[Floats], Floats]
#: Each link, and the function that undoes it.
_LINKS: dict[str, tuple[_Function, _Function]] = {
    "Identity": (np.positive, np.positive),
    "Exp": (np.exp, np.log),
    "ExpM1": (np.expm1, np.log1p),
}


def calibrate(calibrated: Any, forests: list[Forest], is_float32: bool) -> Forest:
    """One forest with the margins of all folds, followed by their curves.

    Contributions stay those of each fold's own estimator.
    """
    folds, classes = calibrated.calibrated_classifiers_, calibrated.classes_
    method, inner = calibrated.method, _output(forests[0])
    if method not in ("sigmoid", "isotonic"):
        raise ConversionError(f'calibration by "{method}" is unknown; use sigmoid or isotonic')
    if any(len(fold.estimator.classes_) != len(classes) for fold in folds):
        raise ConversionError("a fold of the calibration lacks a class; use stratified folds")

    has_margins = hasattr(folds[0].estimator, "decision_function")
    link = "Identity" if has_margins else inner["link"]
    scales = [1.0 if has_margins else _output(forest)["scale"] for forest in forests]
    curves = [list(map(_curve, fold.calibrators)) for fold in folds]
    margins = inner["margins"]
    if (method, len(folds), margins) == ("sigmoid", 1, 1) and link in ("Identity", "Shares"):
        # This one is only another logistic link, so its constants move into the leaves.
        curve = curves[0][0]["Sigmoid"]
        forests[0].rescale_scores([(-curve["slope"] * scales[0], -curve["offset"])])
        return _joined(forests, with_classes(regression(1, "Logistic"), classes, {"Above": TIE}))

    magnified = _MAGNIFIED if method == "isotonic" else 1.0
    for forest, scale in zip(forests, scales, strict=True):
        forest.rescale_scores([(scale * magnified, 0.0)] * margins)
    calibration = {"folds": curves, "rounding": _FLOAT32_RESPONSE if is_float32 else 0.0}
    output = regression(margins * len(folds), link)
    output |= {"scale": 1 / magnified, "calibration": calibration}
    return _joined(forests, with_classes(output, classes, "Likeliest"))


def side_by_side(forests: list[Forest]) -> Forest:
    """One forest with the value of each of these regressors."""
    link = _output(forests[0])["link"]
    for forest in forests:
        forest.rescale([(_output(forest)["scale"], 0.0)])
    return _joined(forests, regression(len(forests), link))


def untransform(target: Any, forest: Forest) -> Forest:
    """The forest whose values are the original targets. The inverse is known by its results."""
    inner, transformer = _output(forest), target.transformer_
    margins = inner["margins"]
    given = np.tile(np.linspace(-8, 8, 65)[:, None], (1, margins))
    found = np.asarray(transformer.inverse_transform(given.copy()), dtype=float)
    found = found.reshape(given.shape)
    for link, (apply, undo) in _LINKS.items() if inner["link"] == "Identity" else []:
        line = undo(found)
        # Around the middle, where no function is near the end of its range.
        factors, offsets = line[36] - line[32], line[32]
        if np.allclose(apply(given * factors + offsets), found, rtol=1e-6, atol=1e-6):
            forest.rescale(list(zip(factors * inner["scale"], offsets, strict=True)))
            return _joined([forest], regression(margins, link))
    raise ConversionError(
        f"the target's {type(transformer).__name__} is not affine, log or log1p, or follows a link "
        "of the regressor's own; convert regressor_, and let clients undo the transformation"
    )


def _curve(calibrator: Any) -> dict[str, Any]:
    if hasattr(calibrator, "a_"):
        return {"Sigmoid": {"slope": float(calibrator.a_), "offset": float(calibrator.b_)}}
    corners = np.column_stack([calibrator.X_thresholds_, calibrator.y_thresholds_])
    return {"Isotonic": corners.tolist()}


def _output(forest: Forest) -> Output:
    return dict(json.loads(forest.schema())["output"])


def _joined(forests: list[Forest], output: Output) -> Forest:
    return Forest.join(forests, json.dumps(output))

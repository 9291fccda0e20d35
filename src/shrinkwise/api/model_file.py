"""A model to its JSON file and back."""

import os
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from shrinkwise import __version__
from shrinkwise.api import model_schema as schema
from shrinkwise.api.model import Model
from shrinkwise.api.recipe import Recipe
from shrinkwise.api.results import Path, Validation
from shrinkwise.api.stored_labels import Classes
from shrinkwise.api.writing import whole_file
from shrinkwise.arrays import Floats
from shrinkwise.errors import InputError
from shrinkwise.problem.families import FAMILIES
from shrinkwise.solvers.solver import Coefs

MOST_PATH_WEIGHTS = 50_000  # about 1 MB; a longer path keeps its curves and loses its weights
FIT_MEASURES = ("lam", "omega", "dof", "e_in", "e_aug", "gap")
PATH_MEASURES = ("omega", "dof", "e_in", "gaps")


def save(model: Model, path: str | os.PathLike[str]) -> None:
    text = to_json(model)
    with whole_file(path) as file:
        file.write(text)


def load(path: str | os.PathLike[str]) -> Model:
    """The model that `Model.save` wrote. The file is data: loading it runs no code.

    Raises
    ------
    InputError
        If the file is missing, damaged, not a model, or from a newer version of the format.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes the path of a model file, not {type(path).__name__}.")
    name = os.path.expanduser(path)
    try:
        with open(name, "rb") as file:
            text = file.read(4096).removeprefix(b"\xef\xbb\xbf")
            if text.lstrip().startswith(b"{"):  # a large table that was named by mistake is not read
                text += file.read()
    except OSError as error:
        raise InputError(f"The model file {name} cannot be read: {error.strerror}.") from None
    return from_json(text, name)


def to_json(model: Model) -> bytes:
    """One field to a line."""
    fields = msgspec.structs.asdict(_stored(model))
    try:
        lines = [
            b'"%b": %b' % (key.encode(), msgspec.json.encode(value))
            for key, value in fields.items()
            if value is not None
        ]
    except (TypeError, ValueError) as error:
        raise InputError(f"A name or a label of this model cannot be written as JSON ({error}).") from None
    return b"{\n" + b",\n".join(lines) + b"\n}\n"


def from_json(text: bytes, name: str) -> Model:
    header = schema.Header()
    try:
        if text.lstrip().startswith(b"{"):
            header = msgspec.json.decode(text, type=schema.Header)
        if header.format == schema.FORMAT and header.version <= schema.VERSION:
            _require(header.version == schema.VERSION, "it has no valid version")
            return _model(msgspec.json.decode(text, type=schema.StoredModel))
    except (ValueError, TypeError, ArithmeticError, RecursionError, msgspec.MsgspecError) as error:
        reason = str(error)[:300].rstrip(".")
        raise InputError(f"The model file {name} is damaged: {reason}. Restore it, or fit and save again.") from None
    if header.format != schema.FORMAT:
        raise InputError(f"{name} is not a shrinkwise model file. Model.save and `shrinkwise fit --out` write one.")
    raise InputError(
        f"{name} has version {header.version} of the model format, which is newer than the version "
        f"{schema.VERSION} that shrinkwise {__version__} reads. Upgrade shrinkwise."
    )


def _numbers(values: Any, *shape: int) -> Any:
    array = np.reshape(np.asarray(values, dtype=float), shape)
    listed, odd = array.astype(object), ~np.isfinite(array)
    listed[odd] = [str(value) for value in array[odd].tolist()]
    return listed.tolist()


def _stored(model: Model) -> schema.StoredModel:
    recipe, path, validation, powers = model.recipe, model.path, model.validation, model.polished_powers
    if recipe.expansion is not None and not recipe.expansion.savable:
        raise InputError(
            "This model's basis is a callable (a Python function), which a model file cannot hold. Use Legendre, "
            "Monomial, Orthonormal or Spline, or add the function's terms to the table as columns."
        )
    if not all(np.isfinite(values).all() for values in (model.coef, model.intercept, model.sds)):
        raise InputError("This model has a weight that is not finite, so it cannot be saved.")
    count, solutions, stored_solutions, stored_validation = len(path.lambdas), path.solutions, None, None
    if solutions is not None and solutions.values.size <= MOST_PATH_WEIGHTS and np.isfinite(solutions.values).all():
        stored_solutions = schema.StoredSolutions(solutions.columns.tolist(), solutions.values.tolist())
    if validation is not None:
        stored_validation = schema.StoredValidation(
            validation.method,
            validation.metric,
            validation.rule,  # type: ignore[arg-type]
            e_val=_numbers(model.e_val, -1),
            lam_min=_numbers(validation.lam_min, -1),
            lam_1se=_numbers(validation.lam_1se, -1),
            mean=_numbers(validation.mean, count, -1),
            se=_numbers(validation.se, count, -1),
        )
    measures = {name: _numbers(getattr(model, name), -1) for name in FIT_MEASURES}
    curves = {name: _numbers(getattr(path, name), count, -1) for name in PATH_MEASURES}
    mix = None if model.mix is None else float(model.mix)
    return schema.StoredModel(
        format=schema.FORMAT,
        version=schema.VERSION,
        written_by=f"shrinkwise {__version__}",
        family=recipe.family,
        targets=list(recipe.targets),
        many_outputs=bool(recipe.is_2d),
        classes=None if recipe.classes is None else Classes.of(recipe.classes),
        columns=int(recipe.columns),
        encoding=recipe.encoding,
        basis=recipe.expansion,
        offset=recipe.offset,
        terms=None if recipe.terms.named_by is None else model.terms,
        intercept=_numbers(model.intercept, -1),
        coef=np.atleast_2d(model.coef).tolist(),
        sds=model.sds.tolist(),
        powers=None if powers is None else np.atleast_2d(powers).tolist(),
        fit=schema.StoredFit(model.penalty, int(model.rows), bool(model.converged), mix=mix, **measures),
        notes=list(model.notes),
        calibration=None if model.calibration is None else model.calibration.settled(),
        validation=stored_validation,
        path=schema.StoredPath(
            _numbers(path.lambdas, -1), notes=list(path.notes), solutions=stored_solutions, **curves
        ),
    )


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _array(values: Sequence[Any], name: str, *shape: int) -> Floats:
    try:
        array = np.array(values, dtype=float)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length") from None
    _require(array.shape == shape, f"{name} has the shape {array.shape}, where {shape} is expected")
    return array


def _recipe(stored: schema.StoredModel) -> Recipe:
    _require(stored.family in FAMILIES, f"the family {stored.family!r} is unknown")
    family, outputs, encoding, basis = FAMILIES[stored.family], len(stored.intercept), stored.encoding, stored.basis
    _require(outputs == 1 or (outputs and stored.many_outputs), "intercept does not match many_outputs")
    _require(family.has_classes == (stored.classes is not None), "the classes do not match the family")
    classes = None
    if stored.classes is not None:
        classes = stored.classes.array()
        _require(stored.many_outputs == family.is_coupled, "many_outputs does not match the family")
        _require(2 <= len(classes) == (outputs if family.is_coupled else 2), "the classes do not match the weights")
    _require(len(stored.targets) in (0, 1 if family.is_coupled else outputs), "the targets do not match the weights")
    _require(encoding is None or len(encoding.terms) == stored.columns, "the encoding does not match the columns")
    _require(basis is None or basis.columns == stored.columns, "the basis does not match the columns")
    recipe = Recipe(
        family.name, stored.columns, encoding, basis, stored.offset, classes, tuple(stored.targets), stored.many_outputs
    )
    names = None if recipe.terms.named_by is None else recipe.terms.names
    _require(stored.terms == names, "the terms are not those that the encoding and the basis make")
    return recipe


def _solutions(stored: schema.StoredSolutions, rows: int, outputs: int, terms: int) -> Coefs:
    columns = np.array(stored.columns, dtype=np.int64)
    _require((np.diff(columns) > 0).all() and (columns < terms).all(), "the path's columns are not among the terms")
    return Coefs(columns, _array(stored.values, "the path's values", rows, outputs, 1 + len(columns)))


def _model(stored: schema.StoredModel) -> Model:
    recipe, fit, calibration = _recipe(stored), stored.fit, stored.calibration
    outputs, terms, rows = len(stored.intercept), recipe.terms.count, len(stored.path.lambdas)
    many_targets = recipe.is_2d and recipe.classes is None

    def by_output(values: Sequence[Any], name: str, *width: int) -> Any:
        array = _array(values, name, outputs, *width)
        return array if recipe.is_2d else array[0] if width else float(array[0])

    def by_target(part: Any, name: str, *length: int) -> Any:
        array = _array(getattr(part, name), name, *length, outputs if many_targets else 1)
        return array if many_targets else array[:, 0] if length else float(array[0])

    coef, lambdas = by_output(stored.coef, "coef", terms), _array(stored.path.lambdas, "lambdas", rows)
    _require(rows and (lambdas >= 0).all(), "the path has no λ, or a negative one")
    omega, dof, e_in, gaps = (by_target(stored.path, name, rows) for name in PATH_MEASURES)
    solutions = None if stored.path.solutions is None else _solutions(stored.path.solutions, rows, outputs, terms)
    path = Path(lambdas, omega, dof, e_in, gaps, tuple(stored.path.notes), solutions, recipe)
    validation = None
    if (curve := stored.validation) is not None:
        scores = (by_target(curve, name, rows) for name in ("mean", "se"))
        choices = (by_target(curve, name) for name in ("lam_min", "lam_1se"))
        validation = Validation(curve.method, curve.metric, curve.rule, lambdas, *scores, *choices)
    if calibration is not None:
        fits = (calibration.terms, len(calibration.gains)) == (terms, outputs)
        _require(fits and recipe.family == "gaussian", "the calibration belongs to another model")
    return Model(
        coef=coef,
        intercept=by_output(stored.intercept, "intercept"),
        e_val=None if curve is None else by_target(curve, "e_val"),
        converged=fit.converged,
        penalty=fit.penalty,
        rows=fit.rows,
        notes=tuple(stored.notes),
        mix=fit.mix,
        path=path,
        validation=validation,
        recipe=recipe,
        sds=_array(stored.sds, "sds", terms),
        polished_powers=None if stored.powers is None else by_output(stored.powers, "powers", 1 + terms),
        calibration=calibration,
        **{name: by_target(fit, name) for name in FIT_MEASURES},
    )

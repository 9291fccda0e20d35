"""Version 1 of the model file. docs/model-file.md describes each field."""

from typing import Annotated, Literal

import msgspec

from shrinkwise.api.intervals import Calibration
from shrinkwise.api.stored_labels import Classes
from shrinkwise.bases.expansion import Expansion
from shrinkwise.tables.encoding import Encoding

FORMAT, VERSION = "shrinkwise model", 1

Number = float | Literal["inf", "-inf", "nan"]  # JSON has no numbers for these three
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class Header(msgspec.Struct):
    """What every version starts with."""

    format: str = ""
    version: int = 0


class Part(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class StoredFit(Part):
    """Each list has an entry for each target."""

    penalty: str
    rows: Count
    converged: bool
    lam: list[Number]
    omega: list[Number]
    dof: list[Number]
    e_in: list[Number]
    e_aug: list[Number]
    gap: list[Number]
    mix: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None


class StoredValidation(Part):
    method: str
    metric: str
    rule: Literal["min", "1se"]
    e_val: list[Number]  # (targets,)
    lam_min: list[Number]
    lam_1se: list[Number]
    mean: list[list[Number]]  # (λ, targets)
    se: list[list[Number]]


class StoredSolutions(Part):
    columns: list[Count]
    values: list[list[list[float]]]  # (λ, outputs, 1 + columns)


class StoredPath(Part):
    lambdas: list[Number]
    omega: list[list[Number]]  # (λ, targets)
    dof: list[list[Number]]
    e_in: list[list[Number]]
    gaps: list[list[Number]]
    notes: list[str]
    solutions: StoredSolutions | None = None


class StoredModel(Part, kw_only=True):
    format: str
    version: int
    written_by: str
    family: str
    targets: list[str]
    many_outputs: bool
    classes: Classes | None = None
    columns: Count
    encoding: Encoding | None = None
    basis: Expansion | None = None
    offset: str | bool
    terms: list[str] | None = None
    intercept: list[float]  # (outputs,)
    coef: list[list[float]]  # (outputs, terms)
    sds: list[Annotated[float, msgspec.Meta(ge=0)]]
    powers: list[list[float]] | None = None  # (outputs, 1 + terms)
    fit: StoredFit
    notes: list[str]
    calibration: Calibration | None = None
    validation: StoredValidation | None = None
    path: StoredPath

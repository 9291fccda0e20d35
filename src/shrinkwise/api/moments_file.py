"""`Moments` to their JSON file and back."""

import os
from typing import Annotated

import msgspec
import numpy as np

from shrinkwise import __version__
from shrinkwise.api.model_schema import Header
from shrinkwise.api.recipe import Recipe
from shrinkwise.api.writing import whole_file
from shrinkwise.designs.summed import Roots
from shrinkwise.designs.sums import Root
from shrinkwise.errors import InputError
from shrinkwise.tables.encoding import Encoding

FORMAT, VERSION = "shrinkwise-moments", 1
Count = Annotated[int, msgspec.Meta(ge=0)]


class StoredCell(msgspec.Struct, forbid_unknown_fields=True):
    """The fields of `Root`."""

    origin: list[float]
    y_origin: list[float]
    count: Count
    matrix: list[list[float]]
    target: list[list[float]]
    rest: list[Annotated[float, msgspec.Meta(ge=0)]]

    def root(self, columns: int, outputs: int) -> Root:
        origin, y_origin = np.reshape(self.origin, columns), np.reshape(self.y_origin, outputs)
        matrix, target = np.reshape(self.matrix, (len(self.target), 1 + columns)), np.array(self.target)
        target, rest = target.reshape(len(matrix), outputs), np.reshape(self.rest, outputs)
        if np.tril(matrix, -1).any() or bool(self.count) != bool(len(matrix) and matrix[0, 0]):
            raise ValueError("a fold's matrix is not the triangular factor of its rows")
        return Root(origin, y_origin, float(self.count), matrix, target, rest)


class StoredMoments(msgspec.Struct, forbid_unknown_fields=True):
    format: str
    version: int
    written_by: str
    folds: Annotated[int, msgspec.Meta(ge=1)]
    seed: Count
    start: Count
    columns: Count = 0
    encoding: Encoding | None = None
    offset: str | bool = False
    targets: tuple[str, ...] = ()
    many_outputs: bool = False
    cells: list[StoredCell] = []


def save(path: str | os.PathLike[str], folds: int, seed: int, start: int, recipe: Recipe | None, roots: Roots) -> None:
    stored = StoredMoments(FORMAT, VERSION, f"shrinkwise {__version__}", folds, seed, start)
    if recipe is not None:
        stored.columns, stored.encoding, stored.offset = recipe.columns, recipe.encoding, recipe.offset
        stored.targets, stored.many_outputs = recipe.targets, recipe.is_2d
    for root in roots:
        fields = {name: np.asarray(value).tolist() for name, value in vars(root).items()}
        fields["count"] = int(root.count)
        stored.cells.append(StoredCell(**fields))
    with whole_file(path) as file:
        file.write(msgspec.json.encode(stored))


def load(path: str | os.PathLike[str]) -> tuple[int, int, int, Recipe | None, Roots]:
    name = os.path.expanduser(path)
    try:
        with open(name, "rb") as file:
            text = file.read() if file.peek(1).lstrip().startswith(b"{") else b"{}"
        header = msgspec.json.decode(text, type=Header)
        if header.format == FORMAT and header.version == VERSION:
            stored = msgspec.json.decode(text, type=StoredMoments)
            return stored.folds, stored.seed, stored.start, *_sums(stored)
    except OSError as error:
        raise InputError(f"The file {name} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        reason = str(error)[:300].rstrip(".")
        raise InputError(f"The file {name} is damaged: {reason}. Restore it, or sum the rows again.") from None
    if header.format != FORMAT:
        raise InputError(f"{name} is not a file of shrinkwise moments. Moments.save writes one.")
    raise InputError(
        f"{name} has version {header.version} of the moments format, but shrinkwise {__version__} reads version "
        f"{VERSION}. Upgrade shrinkwise."
    )


def _sums(stored: StoredMoments) -> tuple[Recipe | None, Roots]:
    if not stored.cells:
        return None, ()
    outputs, encoding = len(stored.cells[0].rest), stored.encoding
    if len(stored.cells) != stored.folds or not (stored.columns and any(cell.count for cell in stored.cells)):
        raise ValueError("its sums do not match its folds")
    if (encoding and not len(encoding.columns) == len(encoding.terms) == stored.columns) or not (
        len(stored.targets) in (0, outputs) and (outputs == 1 or (outputs and stored.many_outputs))
    ):
        raise ValueError("its sums do not match its columns")
    recipe = Recipe(
        "gaussian", stored.columns, encoding, None, stored.offset, None, stored.targets, stored.many_outputs
    )
    return recipe, tuple(cell.root(stored.columns, outputs) for cell in stored.cells)

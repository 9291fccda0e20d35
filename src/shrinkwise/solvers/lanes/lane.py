"""One lane's working set: which columns are in it, and whether those outside may stay at zero."""

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.storage import Selection
from shrinkwise.kernels.certificate import HIGH, L1, LOW
from shrinkwise.kernels.hessians import correlations, predictors
from shrinkwise.kernels.screening import screen
from shrinkwise.solvers.lanes.columns import Columns, GatheredColumns
from shrinkwise.solvers.lanes.quadratic import Quadratic
from shrinkwise.solvers.lanes.tables import Layout, Tables, group_pressures, spread_over_outputs

LIKELY = 0.88  # the pressure from which a column is taken in ahead of need


class Lane:
    def __init__(self, at: int, tables: Tables, columns: Columns, row_weights: Floats, quadratic: Quadratic) -> None:
        self.at, self.tables, self.columns, self.row_weights = at, tables, columns, row_weights
        self.quadratic = quadratic
        self.least_tol = 0.0  # above the solver's while this lane alone is on the way
        table = tables.all[at]
        self.can_move = table[LOW] < table[HIGH]
        self.always = (self.can_move & (table[L1] == 0)) | (table[LOW] > 0) | (table[HIGH] < 0)
        self.always[0] = True
        # Copies of columns then soon take as much memory as is allowed.
        self.is_tall = len(row_weights) > 4 * len(self.always) and isinstance(columns, GatheredColumns)
        self.up, self.down = tables.sensitivities(at)
        self.scores = np.zeros(len(self.up))  # how near each column is to leaving zero
        self.layout = tables.layout(at, np.flatnonzero(self.always))
        self.w, self.terms = self.layout.resting(), self._terms()
        self.curve(row_weights[None], row_weights[None])

    def _terms(self) -> Indices:
        return spread_over_outputs(self.columns.places(self.layout.columns), self.layout.outputs)

    def curve(self, variance: Floats, mean: Floats) -> None:
        """Take the Hessian that these give the rows."""
        self.hessian = self.columns.hessian(variance, mean)
        self.quadratic.forget()

    def choose(self, keep_all: bool, take_all: bool) -> Indices:
        """Take the active columns and the highest scores. Returns where each old slot has gone, or −1."""
        old, chosen = self.layout, self.always | take_all
        active = old.columns[self.w.reshape(-1, old.outputs).any(axis=1)]
        chosen[old.columns if keep_all else active] = True
        likely = np.flatnonzero((self.scores > LIKELY) & ~chosen[1:])
        most = (60 if self.is_tall else 200) + 2 * len(active)
        if len(likely) > most:
            likely = likely[np.argpartition(self.scores[likely], -most)[-most:]]
        chosen[likely + 1] = True
        return self.use(self.tables.layout(self.at, self.tables.whole_groups(chosen)))

    def use(self, layout: Layout) -> Indices:
        slots = np.full(len(self.always) * layout.outputs, -1)
        slots[layout.terms] = np.arange(len(layout.terms))
        moved, w = slots[self.layout.terms], layout.resting()
        w[moved[moved >= 0]] = self.w[moved >= 0]
        self.quadratic.renumber(moved)
        self.layout, self.w = layout, w
        self.terms = self._terms()
        self.hessian = self.columns.hessian(self.hessian.variance, self.hessian.mean)  # the columns may have moved
        return moved

    def over_all_terms(self, weights: Floats) -> Floats:
        """From (…, slots) to (…, outputs, 1 + terms)."""
        every = np.zeros((*weights.shape[:-1], self.layout.outputs, len(self.always)))
        every[..., np.sort(self.layout.columns)] = self.layout.by_column(weights)
        return every

    def predictors(self, weights: Floats) -> Floats:
        """Z·w as (k, outputs, rows)."""
        eta = np.zeros((len(weights), self.layout.outputs, len(self.row_weights)))
        scratch = np.empty_like(self.terms), np.empty(len(self.terms))
        predictors(self.hessian, self.terms, weights, *scratch, eta.reshape(len(weights), -1))
        return eta

    def gradients(self, residuals: Floats, columns: Indices | None = None) -> Floats:
        """From (k, outputs, rows) to (k, slots), on the working set or on these columns."""
        terms, hessian = self.terms, self.hessian
        if columns is not None:
            terms = spread_over_outputs(self.columns.places(columns), self.layout.outputs)
            hessian = self.columns.hessian(hessian.variance, hessian.mean)
        g = np.empty((len(residuals), len(terms)))
        correlations(hessian, terms, residuals.reshape(len(residuals), -1), g)
        return g

    def check(self, gradients: Floats, strengths: Floats) -> int:
        """How many of the solutions with these gradients (λ, outputs, terms) hold outside the working set too.

        It renews the `scores`.
        """
        outside = np.ones(len(self.always))
        outside[self.layout.columns] = 0
        held, self.scores = self._screen(gradients, slice(None), outside[1:], strengths)
        return held

    def check_closely(self, residuals: Floats, margin: float, strengths: Floats) -> int | None:
        """After a `check` of gradients that were only this near. None if too many columns are in doubt."""
        is_doubtful = np.append(False, self.scores > 1 - margin)
        is_doubtful[self.layout.columns] = False
        columns = np.flatnonzero(is_doubtful)
        if len(columns) > 200 + len(self.layout.columns):
            return None
        if not len(columns):
            return len(strengths)
        gradients = self.gradients(residuals, columns).reshape(len(residuals), len(columns), -1).swapaxes(1, 2)
        held, self.scores[columns - 1] = self._screen(gradients.copy(), columns - 1, np.ones(len(columns)), strengths)
        return held

    def _screen(self, gradients: Floats, terms: Selection, outside: Floats, strengths: Floats) -> tuple[int, Floats]:
        up, ahead = self.up[terms], float(len(strengths) > 3)
        if self.tables.groups is None:
            scores = np.empty(len(up))
            return screen(gradients, up, self.down[terms], outside, strengths, ahead, scores), scores
        groups = self.tables.groups[1:][terms]
        pressures = group_pressures(gradients, up, groups)
        ones, by_group, scores = np.ones((3, pressures.shape[1]))
        by_group[groups] = outside
        return screen(pressures[:, None], ones, 0 * ones, by_group, strengths, ahead, scores), scores[groups]

"""The linear program of LP-beta and LCDM: weights that set an item's event above its rivals."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from medsys.contracts.truth import UNKNOWN
from medsys.errors import UnsupportedInputError


class MarginProgram:
    """Maximises margin - (mean shortfall from it) / nu over weights that add up to 1.

    Each positive label is one case, whose rivals are its item's negative events. If some items
    show no event, "none" is one more event, whose score is a learned threshold; those items then
    weigh as much as all the others.
    """

    def __init__(self, scores: np.ndarray, truth: np.ndarray, *, shared: bool, cap: float) -> None:
        """Take complete scores (items, events, detectors) and their truth (items, events)."""
        n_events, n_detectors = scores.shape[1:]
        none = ~(truth == 1).any(axis=1) & (truth == 0).any(axis=1)
        truth = np.column_stack([truth, np.where(none.any(), none, UNKNOWN)])
        self.items, self.events = np.nonzero((truth == 1) & (truth == 0).any(axis=1)[:, None])
        self.rivals = truth[self.items] == 0
        sides = (self.events == n_events).astype(int)
        self.shares = 1 / np.bincount(sides)[sides] / len(np.unique(sides))

        # `outputs` maps the variables, weights and then threshold, to each item's event scores.
        self.shape = (1 if shared else n_events, n_detectors)
        self.n_weights, self.cap = self.shape[0] * n_detectors, cap
        columns = np.arange(n_events * n_detectors) % self.n_weights
        values = np.column_stack([scores.reshape(len(scores), -1), np.ones(len(scores))])
        starts = np.cumsum([0, *np.tile([*[n_detectors] * n_events, 1], len(scores))])
        self.outputs = sparse.csr_array(
            (values.ravel(), np.tile([*columns, self.n_weights], len(scores)), starts)
        )
        self.active = np.zeros_like(self.rivals)
        self._activate(np.append(np.full(self.n_weights, 1 / n_detectors), 0), np.inf)
        self.active[:, -1] = self.rivals[:, -1]  # or nothing would bound the threshold

    def solve(self, nu: float, rounds: int = 100) -> np.ndarray:
        """Return the weights, (1 or events, detectors).

        Few rivals ever matter, so each round adds those that the last solution overlooked.
        """
        for _ in range(rounds):
            variables, reached = self._solve_active(nu)
            if not self._activate(variables, reached):
                break
        return variables[:-1].reshape(self.shape)

    def _activate(self, variables: np.ndarray, reached: np.ndarray | float) -> bool:
        """Add each case's closest rival if it is closer than supposed; say whether any was."""
        outputs = (self.outputs @ variables).reshape(-1, self.rivals.shape[1])[self.items]
        cases = np.arange(len(outputs))
        margins = outputs[cases, self.events, None] - outputs
        margins[~self.rivals | self.active] = np.inf
        closest = margins.argmin(axis=1)
        overlooked = margins[cases, closest] < reached - 1e-7
        self.active[cases[overlooked], closest[overlooked]] = True
        return bool(overlooked.any())

    def _solve_active(self, nu: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the variables and the margin credited to each case.

        This solves the dual, which has a row per variable and few others, and reads the answer
        from its multipliers.
        """
        cases, rivals = np.nonzero(self.active)
        first = self.items[cases] * self.rivals.shape[1]
        gains = (self.outputs[first + self.events[cases]] - self.outputs[first + rivals]).T.tocsr()
        sums = sparse.kron(sparse.eye_array(self.shape[0]), np.ones((self.shape[1], 1)))
        owners = sparse.csr_array((np.ones(len(cases)), (cases, np.arange(len(cases)))))
        # Scaled by the number of cases, so that the solver's tolerances mean the same at any size.
        total = len(self.items)
        result = linprog(
            np.r_[np.zeros(len(cases)), np.ones(self.shape[0]), np.full(self.n_weights, self.cap)],
            A_ub=sparse.block_array(
                [[gains[:-1], -sums, -sparse.eye_array(self.n_weights)], [owners, None, None]]
            ),
            b_ub=np.r_[np.zeros(self.n_weights), total * self.shares / nu],
            A_eq=np.pad(
                np.vstack([gains[-1:].toarray(), np.ones(len(cases))]),
                ((0, 0), (0, self.shape[0] + self.n_weights)),
            ),
            b_eq=[0, total],
            bounds=[(0, None)] * len(cases)
            + [(None, None)] * self.shape[0]
            + [(0, None)] * self.n_weights,
        )
        if not result.success:
            raise UnsupportedInputError(f"its linear program has no solution: {result.message}")
        weights, shortfalls = np.split(-result.ineqlin.marginals, [self.n_weights])
        threshold, margin = result.eqlin.marginals * [-1, 1]
        return np.append(weights, threshold), margin - shortfalls

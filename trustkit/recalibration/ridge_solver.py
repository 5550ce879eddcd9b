"""The linear system of ridge regression, which every kernel fit in this folder solves."""

import numpy as np
from scipy.linalg import cho_solve, cholesky


class RidgeSolver:
    """The Cholesky factorisation UᵀU of G + diag(penalty), for a Gram matrix G.

    With features Φ and G = ΦᵀΦ, the ridge coefficients are `solve(Φᵀy)`. If the noise has variance
    1 and the coefficients have normal priors of variance 1 / penalty, those are their posterior
    mean, and `inverse()` is their posterior covariance. With a kernel matrix for G, `solve(y)`
    gives the dual coefficients.

    `gram` is overwritten, since a kernel matrix can take 200 MB.

    >>> RidgeSolver(np.diag([3.0, 15.0]), penalty=1).solve(np.array([8.0, 8.0]))
    array([2. , 0.5])
    """

    def __init__(self, gram: np.ndarray, penalty: float | np.ndarray) -> None:
        gram[np.diag_indices_from(gram)] += penalty
        # The transpose is the same matrix, in the memory order that LAPACK factors in place.
        self._upper = cholesky(gram.T, overwrite_a=True)

    def solve(self, values: np.ndarray) -> np.ndarray:
        """(G + diag(penalty))⁻¹ values."""
        return cho_solve((self._upper, False), values)

    def inverse(self) -> np.ndarray:
        """(G + diag(penalty))⁻¹."""
        return self.solve(np.eye(len(self._upper)))

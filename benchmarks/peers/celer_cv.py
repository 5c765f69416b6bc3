"""celer's solver under scikit-learn's LassoCV.

`celer.LassoCV` is the same pairing, but its constructor fails since scikit-learn dropped `n_alphas`.
"""

from celer import Lasso, celer_path
from sklearn.linear_model import LassoCV


class CelerCV(LassoCV):
    @staticmethod
    def path(X, y, *, alphas, tol, **_):
        return celer_path(X, y, "lasso", alphas=alphas, tol=tol, max_iter=100, prune=True)

    def _get_estimator(self):
        return Lasso()

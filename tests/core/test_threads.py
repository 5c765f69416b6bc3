"""A fit borrows BLAS's cores, and a host program gets them back."""

from contextvars import Context

import scipy.linalg  # noqa: F401  (its BLAS is a second one)
from threadpoolctl import threadpool_info, threadpool_limits

from ridgebeam.core.threads import taking_cores_from_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_fits_that_overlap_give_the_cores_back_whichever_ends_first():
    with threadpool_limits(2):
        fits = [(Context(), taking_cores_from_blas()) for _ in range(2)]
        for context, fit in fits:
            context.run(fit.__enter__)
        assert blas_threads() == {1}
        for context, fit in fits:
            context.run(fit.__exit__, None, None, None)
        assert blas_threads() == {2}

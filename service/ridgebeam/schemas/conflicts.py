"""Which fit options cannot apply together, and why."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ridgebeam.schemas.options import FitOptions

_ONLY_FOR_WEIGHTS = {
    *("basis", "degree", "terms", "penalty", "l1_ratio", "lambda_", "max_norm", "intercept"),
    *("loss", "huber_delta", "quantile", "solver", "latitude", "longitude"),
}
# Options that describe one plain model. With any of them, basis=auto picks among linear and polynomial.
_PLAIN_UNLESS = {
    "penalty": "ridge",
    "lambda_": None,
    "max_norm": None,
    "standardize": True,
    "intercept": "free",
    "loss": "squared",
    "solver": "auto",
    "method": "linear",
}


def allows_curves(options: FitOptions) -> bool:
    """Whether the fit may build its own feature map, with a λ for each block."""
    unchanged = all(getattr(options, name) == default for name, default in _PLAIN_UNLESS.items())
    return options.feature_map == "auto" and options.cv != "loo" and unchanged


def conflicts(options: FitOptions) -> Iterator[str]:
    given = options.model_fields_set
    if options.method == "knn" and (unused := sorted(given & _ONLY_FOR_WEIGHTS)):
        yield f"method=knn has no weights or feature map, so {unused[0].rstrip('_')} cannot apply."

    unpenalized, bounded = options.penalty == "none", options.max_norm is not None
    needs = [
        ("k", "method=knn", options.method == "knn"),
        ("degree", "basis=polynomial", options.basis in ("auto", "polynomial") and not options.terms),
        ("terms", "basis=custom", options.basis in ("auto", "custom")),
        ("l1_ratio", "penalty=elastic_net", options.penalty == "elastic_net"),
        ("lambda_", "a penalty", not unpenalized),
        ("max_norm", "penalty=ridge or penalty=lasso", options.penalty in ("ridge", "lasso")),
        ("max_norm", "loss=squared", options.loss == "squared"),
        ("huber_delta", "loss=huber", options.loss == "huber"),
        ("quantile", "loss=quantile", options.loss == "quantile"),
        ("latitude", "longitude", options.longitude is not None),
        ("longitude", "latitude", options.latitude is not None),
        ("latitude", "basis=auto with its own penalty, loss and solver", allows_curves(options)),
    ]
    for name, needed, met in needs:
        if name in given and not met:
            yield f"{name.rstrip('_')} applies only with {needed}."

    for first, second in [
        ("lambda_", "max_norm"),
        ("terms", "features"),
        ("fold_column", "time"),
        ("fold_column", "group"),
        ("fold_column", "cv"),
        ("group", "time"),
    ]:
        if first in given and second in given:
            yield f"{first.rstrip('_')} and {second} each settle the same choice. Give one of them."

    if options.basis == "custom" and not options.terms:
        yield "basis=custom needs terms."
    if options.intercept == "penalized" and unpenalized:
        yield "intercept=penalized needs a penalty."
    if options.solver != "auto" and (options.l1_share > 0 or options.loss != "squared"):
        yield f"solver={options.solver} solves squared loss with ridge or no penalty. Leave it at auto."
    if options.solver in ("cg", "gd") and bounded:
        yield f"max_norm needs the whole λ path, which solver={options.solver} does not give."
    if options.cv == "loo" and options.time:
        yield "cv=loo would train on the future, which time forbids."
    if options.cv == "holdout" and options.select == "1se":
        yield "select=1se needs several folds for its standard error, and cv=holdout has one."
    low, high = options.target_min, options.target_max
    if low is not None and high is not None and low > high:
        yield "target_min is above target_max."

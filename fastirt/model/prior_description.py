"""The priors of a model in words, for the run file, the printed summary and the report."""

from fastirt.model.latent.normal import COEFFICIENT_PRIOR_SD, MEAN_PRIOR_SD
from fastirt.model.measurement.dif_shifts import DIF_PRIOR
from fastirt.model.measurement.item_priors import SLOPE_CENTER_SHAPE, compute_typical_slope
from fastirt.model.spec import ModelSpec

ESTIMATED = "with center and spread estimated from the items"


def describe_priors(spec: ModelSpec) -> dict[str, str]:
    """Return the prior of each parameter that `spec` has, by its name in `--prior`."""
    families = spec.families
    has_unit_slope = [family.has_unit_slope for family in families]
    mean = spec.reference_mean
    sd = spec.reference_sd
    has_free_sd = spec.is_linked or any(has_unit_slope)
    describe_items = _describe_item_priors if spec.prior_version > 1 else _describe_format_1_priors
    defaults = describe_items(spec) | {
        "theta": f"normal({mean:.3g},{'sd' if any(has_unit_slope) else format(sd, '.3g')})",
        "mean": f"normal({mean:.3g},{MEAN_PRIOR_SD * sd:.3g})",
        "sd": "lognormal(0,1)" if sd == 1 else f"lognormal(log({sd:.3g}),1)",
        "coef": f"normal(0,{COEFFICIENT_PRIOR_SD * sd:.3g}) for each sd of a covariate",
        "dif": str(DIF_PRIOR),
    }
    is_present = {
        "slope": not all(has_unit_slope),
        "intercept": True,
        "guessing": any(family.has_guessing for family in families),
        "theta": spec.anchors is None,
        "mean": spec.is_linked,
        "sd": has_free_sd,
        "coef": bool(spec.regress),
        "dif": spec.dif,
    }
    explicit_priors = {name: str(prior) for name, prior in spec.priors.items() if name != "theta"}
    return {name: text for name, text in (defaults | explicit_priors).items() if is_present[name]}


def format_priors(spec: ModelSpec) -> str:
    """Return the priors of `spec`, with one line for each parameter."""
    return "\n".join(f"{name}: {text}" for name, text in describe_priors(spec).items())


def _describe_item_priors(spec: ModelSpec) -> dict[str, str]:
    slope = f"{'normal' if spec.signed else 'logistic'}, {ESTIMATED}"
    if not any(family.has_free_slope for family in spec.families):
        slope = (
            f"gamma with shape {SLOPE_CENTER_SHAPE:g} and mean {compute_typical_slope(spec):.3g}"
        )
    return {
        "slope": slope,
        "intercept": f"normal, {ESTIMATED}",
        "guessing": f"logit-normal, {ESTIMATED}",
    }


def _describe_format_1_priors(spec: ModelSpec) -> dict[str, str]:
    from fastirt.model.measurement.format_1_priors import GUESSING_PRIOR, INTERCEPT_SD, SLOPE_PRIOR

    slope = str(SLOPE_PRIOR if spec.signed else SLOPE_PRIOR._replace(distribution="halfnormal"))
    if spec.pools_slopes and any(family.has_free_slope for family in spec.families):
        slope = f"{'normal' if spec.signed else 'lognormal'}, {ESTIMATED}"
    intercept = f"normal, with sd {INTERCEPT_SD:g} and a center estimated from the items"
    return {
        "slope": slope,
        "intercept": f"normal, {ESTIMATED}" if spec.pool_items else intercept,
        "guessing": str(GUESSING_PRIOR),
    }

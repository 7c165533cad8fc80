"""The model specification, which together with the responses determines the posterior."""

from collections.abc import Sequence
from dataclasses import field
from functools import cached_property

from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.items.families import ItemFamily, parse_family_choice, parse_family_name
from fastirt.model.priors import STANDARD_NORMAL, Prior
from fastirt.utils.records import define_record

# Each pair is an option and the option that it requires.
OPTION_DEPENDENCIES = (("positive", "signed"), ("reference", "group"), ("dif", "group"))


@define_record
class ModelSpec:
    """The choices that define a model. The options are named as on the command line.

    Attributes
    ----------
    families : tuple of ItemFamily
        The family of each item. It is empty until the responses have been read.
    priors : dict of str to Prior
        The priors that differ from the defaults, by parameter name.
    signed : bool
        Whether slopes may be negative.
    positive : str or None
        The ID of the person whose theta is positive, which identifies the sign of a signed scale.
    pool_items : bool
        Whether the item parameters have hierarchical priors.
    anchors : Bank or None
        The anchor items, and no others.
    group : str or None
        The person column that defines the groups.
    reference : str or None
        The label of the reference group.
    regress : tuple of str
        The terms of the latent regression.
    dif : bool
        Whether each item has an intercept shift in each focal group.
    fix_anchors : bool
        Whether uncertain anchors keep the bank's posterior, unchanged by the responses.
    keep_drifted : bool
        Whether anchors that have drifted from the bank remain anchors.
    follows_bank : bool
        Whether new items take the anchors' models, shared slope and rating scale steps. It is
        false in runs of format 1.
    forms : tuple of tuple of int
        The item indices of each test form, if the forms' takers have separate populations.
    imputes_covariates : bool
        Whether missing covariates are imputed. Otherwise all have indicator coding, as in format 1.
    corrects_design_effect : bool
        Whether sampling weights sum to the effective sample size. In format 1 they have mean 1.
    prior_version : int
        The rule for the default priors: 2 for a new fit, and 1 for a run of format 1, which keeps
        its fixed priors and its rescaling.
    stored_coefficient_names : tuple of str
        The names of the regression coefficients in the run file that the model was read from. They
        determine the order of each factor's levels. It is empty for a new fit.
    """

    families: tuple[ItemFamily, ...]
    priors: dict[str, Prior] = field(default_factory=dict)
    signed: bool = False
    positive: str | None = None
    pool_items: bool = False
    anchors: Bank | None = None
    group: str | None = None
    reference: str | None = None
    regress: tuple[str, ...] = ()
    dif: bool = False
    fix_anchors: bool = False
    keep_drifted: bool = False
    follows_bank: bool = True
    prior_version: int = 2
    forms: tuple[tuple[int, ...], ...] = ()
    imputes_covariates: bool = True
    corrects_design_effect: bool = True
    stored_coefficient_names: tuple[str, ...] = ()

    OPTION_NAMES = (
        "signed",
        "positive",
        "pool_items",
        "group",
        "reference",
        "regress",
        "dif",
        "fix_anchors",
        "keep_drifted",
    )

    def __post_init__(self) -> None:
        for option, required_option in OPTION_DEPENDENCIES:
            if getattr(self, option) not in (None, False) and not getattr(self, required_option):
                raise InputError(f"--{option} needs --{required_option}.")
        if not self.signed:
            return
        if self.priors.get("slope", STANDARD_NORMAL).distribution != "normal":
            raise InputError(
                f"--signed allows negative slopes, but the prior {self.priors['slope']} does not. "
                "Use a normal, such as 'slope=normal(0,2.5)'."
            )
        if self.families and not any(family.has_free_slope for family in self.families):
            raise InputError(
                "--signed needs a discrimination parameter for each item, which "
                f"{self.families[0].name} does not have. Pass --model 2pl,grm, or list the "
                "reverse-keyed items in --reverse."
            )

    def validate_priors(self) -> None:
        """Raise `InputError` if `priors` names a parameter that this model does not estimate."""
        has_unit_slope = [family.has_unit_slope for family in self.families]
        requirements = {
            "slope": (not all(has_unit_slope), "slopes are fixed at 1"),
            "guessing": (
                any(family.has_guessing for family in self.families),
                "no item has a guessing parameter",
            ),
            "mean": (self.is_linked, "there is no --group or --anchor"),
            "sd": (
                self.is_linked or any(has_unit_slope),
                "theta's sd is fixed; use theta=normal(MEAN,SD)",
            ),
            "coef": (bool(self.regress), "there is no --regress"),
            "dif": (self.dif, "there is no --dif"),
        }
        for name, (is_estimated, reason) in requirements.items():
            if name in self.priors and not is_estimated:
                raise InputError(f"--prior '{name}={self.priors[name]}' does not apply: {reason}.")

    @cached_property
    def has_item_slopes(self) -> bool:
        """Whether every item has a slope that it shares with no other item."""
        return all(family.has_free_slope for family in self.families)

    @property
    def is_linked(self) -> bool:
        """Whether the mean and sd of some group are estimated jointly with the items."""
        return self.anchors is not None or self.group is not None

    @property
    def pools_slopes(self) -> bool:
        """Whether the slopes have a hierarchical prior."""
        is_pooled = self.prior_version > 1 or self.pool_items or (self.signed and self.is_linked)
        return is_pooled and "slope" not in self.priors

    @property
    def reference_mean(self) -> float:
        """The mean of theta that defines the origin of the scale."""
        if self.anchors is not None:
            return float(self.anchors.point.mean[0])
        return self.priors.get("theta", STANDARD_NORMAL).first_parameter

    @property
    def reference_sd(self) -> float:
        """The standard deviation of theta that defines the unit of the scale."""
        if self.anchors is not None:
            return float(self.anchors.point.sd[0])
        return self.priors.get("theta", STANDARD_NORMAL).second_parameter


def select_item_families(
    model_option: str | Sequence[str], responses: Responses, anchors: Bank | None = None
) -> tuple[ItemFamily, ...]:
    """Return the family of each item of `responses`.

    `model_option` names one family, or one for dichotomous and one for polytomous items. The items
    of `anchors` keep the family that they have in the bank, and the column `model` of --item-info
    applies to the others.
    """
    choice = parse_family_choice(model_option)
    anchor_families: dict[str, ItemFamily] = {}
    if anchors is not None:
        anchor_families = dict(zip(anchors.items, anchors.families, strict=True))
    model_names = responses.item_info.get("model") or ("",) * responses.item_count
    families = []
    for item_name, labels, model_name in zip(
        responses.item_names, responses.category_labels, model_names, strict=True
    ):
        if item_name in anchor_families:
            families.append(anchor_families[item_name])
        elif model_name:  # The reader has checked the name and the number of categories.
            families.append(parse_family_name(model_name, "--item-info"))
        else:
            families.append(choice.select_family(item_name, labels))
    return tuple(families)

"""The declared layouts of item tables. The header selects exactly one.

A key is a header in lower case without punctuation. In the keys here, # stands for a number.
"""

from collections.abc import Callable, Mapping, Set
from typing import NamedTuple

from fastirt.readers.banks import parameterizations, tam, winsteps
from fastirt.readers.banks.columns import BankColumns, ItemParameters, ModelRequest

NORMAL_METRIC_CONSTANT = 1.7
DESCRIPTIVE_ROLE = "descriptive"  # a column that is known not to enter the model


class BankFormat(NamedTuple):
    """One layout of item table.

    Parameters
    ----------
    name : str
        The name in messages.
    signatures : tuple of tuple of str
        The alternatives that identify the layout. Each lists groups of keys, and matches a header
        that has a key of every group.
    keys : mapping of str to str
        The keys of each role, separated by spaces. `COMMON_KEYS` apply too.
    convert : callable
        The conversion of the columns to slopes and intercepts.
    excluded_keys : str
        The keys of which any one rules the layout out.
    scaling_constant : float or None
        The producer's D, or None if tables of this layout differ and it must be given.
    lowest_category : int or None
        The code of every item's lowest response category, if the producer fixes it.
    requires_zero_mean : bool
        Whether the table lacks an item unless the calibration fixed the population mean at 0.
    population_source : str
        The origin of a population that the table gives.
    """

    name: str
    signatures: tuple[tuple[str, ...], ...]
    keys: Mapping[str, str]
    convert: Callable[[BankColumns, ModelRequest], ItemParameters]
    excluded_keys: str = ""
    scaling_constant: float | None = 1.0
    lowest_category: int | None = None
    requires_zero_mean: bool = False
    population_source: str = "from the bank"

    def matches_header(self, header_keys: Set[str]) -> bool:
        """Return whether a table with `header_keys` has this layout."""
        return header_keys.isdisjoint(self.excluded_keys.split()) and any(
            not any(header_keys.isdisjoint(group.split()) for group in signature)
            for signature in self.signatures
        )

    def build_role_map(self) -> dict[str, str]:
        """Return the role of each key."""
        declarations = (*COMMON_KEYS.items(), *self.keys.items())
        return {key: role for role, keys in declarations for key in keys.split()}


_ITEM_KEYS = " ".join(
    noun + suffix
    for noun in ("item", "question")
    for suffix in ("", "id", "name", "code", "label", "number", "no")
)
_MODEL_KEYS = "model itemmodel irtmodel itemtype"
_SLOPE_KEYS = "a a1 apar aparam aparameter slope alpha discrimination dscrmn"
LOCATION_KEYS = "b bpar bparam bparameter beta difficulty dffclt threshold location itemlocation"
THRESHOLD_KEYS = "b# threshold# difficulty# extrmt# gamma#"
_GUESSING_KEYS = (
    "g c cpar cparam cparameter guess guessing pseudoguess pseudoguessing gussng lowerasymptote "
    "gamma"
)
_SCALING_CONSTANT_KEYS = "scalingconstant scalingfactor dconstant"

COMMON_KEYS = {
    "item": _ITEM_KEYS,
    "label": "id name rowname rownames variable",
    "model": _MODEL_KEYS,
    "scaling_constant": _SCALING_CONSTANT_KEYS,
    "category_count": "ncat grades ncategories",
    "category_labels": "categories",
    "population_mean": "populationmean",
    "population_sd": "populationsd",
    "reference_mean": "referencemean",
    "reference_sd": "referencesd",
    "omitted_rule": "omittedrule",
    "not_reached_rule": "notreachedrule",
    "correlations": "correlations",
    "error_loadings": "errorloadings",
    DESCRIPTIVE_ROLE: (
        "year grade level cycle block booklet form page position order sequence entry key "
        "n count pvalue itemtotal pointbiserial infit outfit se se# stderr pnegative"
    ),
}

TAM_ITEM = BankFormat(
    "TAM's $item",
    signatures=(("axsicat# bcat#dim1",),),
    keys={
        "cumulative_difficulty": "axsicat#",
        "category_slope": "bcat#dim1",
        "guessing": "guess",
        "guessing_design": "estguess",
        DESCRIPTIVE_ROLE: "m xsiitem",
    },
    convert=tam.convert_item_table,
    lowest_category=0,
)
TAM_XSI = BankFormat(
    "TAM's $xsi",
    signatures=(("xsi",),),
    keys={"item": f"{_ITEM_KEYS} parameter", "location": "xsi"},
    convert=tam.convert_xsi_table,
    lowest_category=0,
    requires_zero_mean=True,
)
TAM_ITEM_IRT = BankFormat(
    "TAM's $item_irt",
    signatures=(("alpha", "beta"),),
    excluded_keys=f"{_GUESSING_KEYS} {_MODEL_KEYS} {THRESHOLD_KEYS}",
    keys={"slope": "alpha", "location": "beta", "tau": "taucat# tau#"},
    convert=tam.convert_item_irt_table,
    lowest_category=0,
)
WINSTEPS = BankFormat(
    "Winsteps measures",
    signatures=(("measure",),),
    excluded_keys=f"{_SLOPE_KEYS} b#",
    keys={
        "location": "measure",
        "location_sd": "modlse realse error se",
        "tau": "tau# threshold#",
        "status": "status st stts",
        "response_count": "count",
        "raw_score": "score",
        "weight": "weight wght",
        # The model has unit slopes and no asymptotes; DISCRM, LOWER and UPPER are diagnostics.
        DESCRIPTIVE_ROLE: (
            "inmsq inzstd inzst inzemp inlog outmsq outms outzstd outzst outzemp outlog displace "
            "displ ptma ptme ptbs ptbse ptbsa ptmx ptmae pmae pmee pbse pbsx pbae ptbisl ptmeas "
            "obsmatch obsma expmatch expma discrim discrm discr lower upper pvalu rmsr wmle indf "
            "outdf qcmle grouping g model m recode r"
        ),
    },
    convert=winsteps.convert_measure_table,
)
_LOCATION_AND_STEP_KEYS = {
    "naep_id": "naepid",
    "slope": f"{_SLOPE_KEYS} aj slopeaj",
    "location": f"{LOCATION_KEYS} bj locationbj",
    "guessing": f"{_GUESSING_KEYS} cj guessingcj",
    "step": "d# dj# step#dj#",
}
NAEP = BankFormat(
    "NAEP or TIMSS parameters",
    signatures=(("naepid slopeaj locationbj guessingcj step#dj#",),),
    keys=_LOCATION_AND_STEP_KEYS | {"step": "d# dj# step#dj# step#"},
    convert=parameterizations.convert_naep_table,
    scaling_constant=NORMAL_METRIC_CONSTANT,
    lowest_category=0,
)
LOCATION_AND_STEPS = BankFormat(
    "locations and steps",
    signatures=((LOCATION_KEYS, "d#"), ("aj bj",)),
    excluded_keys="d0 ak# b#",
    keys=_LOCATION_AND_STEP_KEYS,
    convert=parameterizations.convert_step_table,
    scaling_constant=None,
)
MIRT = BankFormat(
    "mirt's coefficients",
    signatures=(("a1 d0 ak#", "d d#"), ("a1", "b2", "c")),
    keys={
        "slope": "a1",
        "irt_slope": "a",
        "other_slope": "a#",
        "category_score": "ak#",
        "intercept": "d d#",
        "location": "b",
        "threshold": "b#",
        "rating_location": "c",
        "guessing": "g guessing",
        "upper_asymptote": "u",
    },
    convert=parameterizations.convert_mirt_table,
)
PROMIS = BankFormat(
    "PROMIS parameters",
    signatures=(("cb#",),),
    keys={"slope": _SLOPE_KEYS, "threshold": "cb#"},
    convert=parameterizations.convert_plain_table,
    lowest_category=1,
)
BONES = BankFormat(
    "the Bones example",
    signatures=(("delta", "gamma#"),),
    keys={"slope": "delta", "threshold": "gamma#"},
    convert=parameterizations.convert_bones_table,
    lowest_category=1,
)
PLAIN = BankFormat(
    "an item table",
    signatures=((),),
    keys={
        "slope": _SLOPE_KEYS,
        "other_slope": "a# slope#",
        "location": f"{LOCATION_KEYS} measure",
        "threshold": THRESHOLD_KEYS,
        "tau": "tau# taucat#",
        "intercept": "intercept intercept#",
        "mirt_intercept": "d d#",
        "guessing": _GUESSING_KEYS,
        "upper_asymptote": "u upperasymptote",
    },
    convert=parameterizations.convert_plain_table,
)

# In order of precedence. `PLAIN` matches every header.
BANK_FORMATS = (
    TAM_ITEM,
    TAM_XSI,
    NAEP,
    WINSTEPS,
    LOCATION_AND_STEPS,
    TAM_ITEM_IRT,
    MIRT,
    PROMIS,
    BONES,
    PLAIN,
)
# The files that `program_files` converts to plain tables, by the title that it gives them.
FLEXMIRT = PLAIN._replace(name="flexMIRT parameters")
PY_IRT = PLAIN._replace(name="py-irt parameters", population_source="from py-irt's abilities")
_FORMATS_BY_TITLE = {bank_format.name: bank_format for bank_format in (FLEXMIRT, PY_IRT)}


def select_format(header_keys: Set[str], title: str) -> BankFormat:
    """Return the layout of a table with `header_keys` and `title`."""
    return _FORMATS_BY_TITLE.get(title) or next(
        bank_format for bank_format in BANK_FORMATS if bank_format.matches_header(header_keys)
    )

"""The item families, their registry, and the parser of the --model option.

Other modules test the properties of an `ItemFamily`, never its name.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from fastirt.errors import InputError
from fastirt.utils.records import define_record


class Link(Enum):
    """The log odds that `slope * theta + intercept[k]` models at an item's threshold k."""

    CUMULATIVE = auto()  # of a category above k against any other (Samejima 1969)
    ADJACENT = auto()  # of category k + 1 against category k (Masters 1982)


class SlopeConstraint(Enum):
    """The constraint on the slopes of a family's items."""

    FREE = auto()  # one free slope for each item
    SHARED = auto()  # one free slope for all items of the family
    UNIT = auto()  # fixed at 1, so the population's sd is estimated instead


@define_record
class ItemFamily:
    """The properties of one item response model.

    Each family is a singleton in `ITEM_FAMILIES`, and remains one through pickling.

    Parameters
    ----------
    name : str
        The name in --model, item tables and run files.
    link : Link
        How the logits determine the category probabilities.
    slope_constraint : SlopeConstraint
        Whether slopes are free, shared or fixed at 1.
    max_category_count : int, optional
        The largest number of categories, if the family has a limit.
    has_guessing : bool, default False
        Whether each item has a lower asymptote.
    has_shared_steps : bool, default False
        Whether items with equally many categories differ only in location, as on a rating scale.
    polytomous_family_name : str, optional
        For a binary family, its counterpart for polytomous items.
    aliases : tuple of str, default ()
        Names in other programs' item tables, in lower case and without punctuation.
    """

    name: str
    link: Link
    slope_constraint: SlopeConstraint
    max_category_count: int | None = None
    has_guessing: bool = False
    has_shared_steps: bool = False
    polytomous_family_name: str | None = None
    aliases: tuple[str, ...] = ()

    @property
    def is_binary(self) -> bool:
        """Whether the family applies only to items with two categories."""
        return self.max_category_count == 2

    @property
    def is_adjacent(self) -> bool:
        """Whether the family has the adjacent-category link of the partial credit models."""
        return self.link is Link.ADJACENT

    @property
    def has_free_slope(self) -> bool:
        """Whether each item has its own slope. Otherwise the family is a Rasch-type model."""
        return self.slope_constraint is SlopeConstraint.FREE

    @property
    def has_shared_slope(self) -> bool:
        """Whether the items share one estimated slope."""
        return self.slope_constraint is SlopeConstraint.SHARED

    @property
    def has_unit_slope(self) -> bool:
        """Whether the slopes are fixed at 1."""
        return self.slope_constraint is SlopeConstraint.UNIT

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<ItemFamily {self.name}>"

    def __reduce__(self) -> tuple[Callable[[str], ItemFamily], tuple[str]]:
        return get_family, (self.name,)


RASCH = ItemFamily(
    "rasch",
    Link.CUMULATIVE,
    SlopeConstraint.UNIT,
    max_category_count=2,
    polytomous_family_name="pcm",
)
ONE_PL = ItemFamily(
    "1pl",
    Link.CUMULATIVE,
    SlopeConstraint.SHARED,
    max_category_count=2,
    polytomous_family_name="pcm",
    aliases=("1plm",),
)
TWO_PL = ItemFamily(
    "2pl",
    Link.CUMULATIVE,
    SlopeConstraint.FREE,
    max_category_count=2,
    polytomous_family_name="grm",
    aliases=("2plm",),
)
THREE_PL = ItemFamily(
    "3pl",
    Link.CUMULATIVE,
    SlopeConstraint.FREE,
    max_category_count=2,
    has_guessing=True,
    polytomous_family_name="gpcm",
    aliases=("3plm",),
)
GRM = ItemFamily("grm", Link.CUMULATIVE, SlopeConstraint.FREE, aliases=("gr", "graded"))
PCM = ItemFamily("pcm", Link.ADJACENT, SlopeConstraint.UNIT, aliases=("pc",))
RSM = ItemFamily("rsm", Link.ADJACENT, SlopeConstraint.UNIT, has_shared_steps=True)
GPCM = ItemFamily("gpcm", Link.ADJACENT, SlopeConstraint.FREE, aliases=("gpc",))

# The registry, in the order in which messages list the families.
ITEM_FAMILIES = {
    family.name: family for family in (RASCH, ONE_PL, TWO_PL, THREE_PL, GRM, PCM, RSM, GPCM)
}
_FAMILIES_BY_ALIAS = {
    alias: family for family in ITEM_FAMILIES.values() for alias in (family.name, *family.aliases)
}


def get_family(name: str) -> ItemFamily:
    """Return the family with the stored `name`, or raise ValueError if there is none."""
    if name not in ITEM_FAMILIES:
        raise ValueError(f"{name!r} is not an item family")
    return ITEM_FAMILIES[name]


def get_families(names: Iterable[str]) -> tuple[ItemFamily, ...]:
    """Return the family of each of the stored `names`, or raise ValueError if one is unknown."""
    return tuple(map(get_family, names))


def find_family(text: str) -> ItemFamily | None:
    """Return the family whose name or alias is `text`, ignoring case and punctuation, or None."""
    return _FAMILIES_BY_ALIAS.get(re.sub(r"[\W_]", "", text.lower()))


def parse_family_name(text: str, location: str) -> ItemFamily:
    """Return the family that `text` names, or raise InputError with the prefix `location`."""
    family = find_family(text)
    if family is None:
        raise InputError(
            f"{location} {text!r} is unknown; the models are {', '.join(ITEM_FAMILIES)}."
        )
    return family


class FamilyChoice(NamedTuple):
    """The families that --model selects.

    Parameters
    ----------
    binary : ItemFamily or None
        The family of binary items. If it is None, they have the `polytomous` family.
    polytomous : ItemFamily or None
        The family of items with more than two categories.
    """

    binary: ItemFamily | None
    polytomous: ItemFamily | None

    @classmethod
    def from_families(cls, families: Sequence[ItemFamily]) -> FamilyChoice:
        """Return the first binary and the first polytomous family among `families`."""
        return cls(
            binary=next((family for family in families if family.is_binary), None),
            polytomous=next((family for family in families if not family.is_binary), None),
        )

    @property
    def family_count(self) -> int:
        """The number of families that are selected."""
        return len(self) - self.count(None)

    def select_family(self, item_name: str, category_labels: Sequence[str]) -> ItemFamily:
        """Return the family of the item `item_name`, which has `category_labels`.

        Raise InputError if the item is polytomous and only a binary family is selected.
        """
        if self.polytomous is not None and (self.binary is None or len(category_labels) != 2):
            return self.polytomous
        assert self.binary is not None
        if len(category_labels) > 2:
            raise InputError(
                f"Item {item_name!r} has {len(category_labels)} response categories "
                f"({', '.join(category_labels)}), but {self.binary} is for binary items. "
                f"Pass --model {self.binary},{self.binary.polytomous_family_name}, "
                "or merge the categories with --recode CODE|CODE=SCORE, where a SCORE may also be "
                "'missing'."
            )
        return self.binary


def parse_model_option(model: str | Iterable[str]) -> tuple[ItemFamily, ...]:
    """Return the families in `model`, a comma-separated string or iterable of names or aliases."""
    entries = model.split(",") if isinstance(model, str) else model
    return tuple(parse_family_name(entry.strip(), "--model") for entry in entries)


def parse_family_choice(model: str | Iterable[str]) -> FamilyChoice:
    """Parse `model` as one family, or as one binary and one polytomous family in either order."""
    families = parse_model_option(model)
    choice = FamilyChoice.from_families(families)
    if not families or choice.family_count < len(families):
        raise InputError(
            f"--model {','.join(map(str, families))}: give one model, or one for binary items and "
            "one for the others, such as 2pl,grm."
        )
    return choice


def remove_binary_models(names: Iterable[str]) -> list[str]:
    """Return the --model entries in `names` that do not name a binary family."""
    return [name for name in names if (family := find_family(name)) is None or not family.is_binary]


class FreeParameterCounts(NamedTuple):
    """The numbers of free item parameters, by kind."""

    slopes: int
    intercepts: int
    guessing: int

    @property
    def total(self) -> int:
        """The number of free item parameters of all kinds."""
        return self.slopes + self.intercepts + self.guessing


def count_free_parameters(
    families: Iterable[ItemFamily], category_counts: Iterable[int]
) -> FreeParameterCounts:
    """Count the free parameters of items with `families` and `category_counts`.

    Population parameters are not counted, including the sd that unit slopes make estimable.
    """
    item_counts = Counter(zip(families, map(int, category_counts), strict=True))
    slope_count = len({family for family, _ in item_counts if family.has_shared_slope})
    intercept_count = 0
    guessing_count = 0
    for (family, category_count), item_count in item_counts.items():
        threshold_count = category_count - 1
        if family.has_free_slope:
            slope_count += item_count
        if family.has_shared_steps:
            # Each item has a location, and the shared steps sum to 0.
            intercept_count += item_count + threshold_count - 1
        else:
            intercept_count += item_count * threshold_count
        if family.has_guessing:
            guessing_count += item_count
    return FreeParameterCounts(slope_count, intercept_count, guessing_count)

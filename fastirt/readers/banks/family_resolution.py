"""The family of each item in an item table, from its model column, its layout and --model."""

import numpy as np

from fastirt.items.families import (
    GPCM,
    GRM,
    PCM,
    RASCH,
    RSM,
    THREE_PL,
    TWO_PL,
    FamilyChoice,
    ItemFamily,
    Link,
    parse_family_name,
)
from fastirt.readers.banks.columns import (
    BankColumns,
    ItemParameters,
    is_empty_cell,
    resolve_polytomous_family,
)
from fastirt.readers.banks.parameterizations import count_values
from fastirt.utils.arrays import Floats

SHARED_STEP_TOLERANCE = 1e-9


def read_stated_families(columns: BankColumns) -> list[ItemFamily | None]:
    """Return each row's family from the model column, or None where there is none."""
    texts = columns.get_texts("model")
    families: dict[str, ItemFamily | None] = {}
    for row, text in enumerate(texts):
        if text not in families and not is_empty_cell(text):
            location = columns.table.format_location(row, columns.roles["model", None])
            families[text] = parse_family_name(text, f"{location}: the model")
    return list(map(families.get, texts))


def resolve_families(parameters: ItemParameters, choice: FamilyChoice) -> tuple[ItemFamily, ...]:
    """Return the family of each item, or raise InputError if its parameters contradict it.

    The model column takes precedence over the layout, and the layout over `choice`, from --model.
    """
    columns = parameters.columns
    stated_families = read_stated_families(columns)
    links = parameters.links or [None] * columns.row_count
    is_polytomous = (count_values(parameters.intercept) > 1).tolist()
    guessing = columns.parse_column("guessing")
    is_rasch_type = bool(np.all(parameters.slope == 1) and not np.any(guessing > 0))
    default_families = {
        Link.CUMULATIVE: GRM,
        Link.ADJACENT: _infer_rasch_family(parameters.intercept) if is_rasch_type else GPCM,
    }
    if choice.polytomous is not None:
        default_families[choice.polytomous.link] = choice.polytomous
    binary_family = choice.binary or (RASCH if is_rasch_type else TWO_PL)
    if not parameters.has_slopes:
        binary_family = choice.binary or choice.polytomous or TWO_PL
        default_families[Link.ADJACENT] = choice.polytomous or GPCM
    elif binary_family.has_guessing and columns.has_role("guessing"):
        binary_family = TWO_PL  # for the items whose guessing parameter is blank
    families: list[ItemFamily | None] = []
    for family, link, item_is_polytomous, lower_asymptote in zip(
        stated_families, links, is_polytomous, guessing.tolist(), strict=True
    ):
        if family is not None:
            families.append(resolve_polytomous_family(family) if item_is_polytomous else family)
        elif link is not None:
            families.append(default_families[link])
        elif item_is_polytomous:
            families.append(choice.polytomous)
        elif lower_asymptote > 0 and choice.binary is None:
            families.append(THREE_PL)
        else:
            keeps_choice = choice.binary is THREE_PL and lower_asymptote >= 0
            families.append(THREE_PL if keeps_choice else binary_family)
    columns.reject_items(
        [family is None for family in families],
        "it has several thresholds but no model, and the columns could describe a graded response "
        "or a partial credit model. Pass --model grm or --model gpcm (pcm if all slopes are 1).",
    )
    resolved_families = tuple(family for family in families if family is not None)
    _validate_links(parameters, resolved_families, choice)
    _validate_slopes(parameters, resolved_families, stated_families)
    _validate_guessing(columns, resolved_families, guessing)
    return resolved_families


def _infer_rasch_family(intercept: Floats) -> ItemFamily:
    """Return the rating scale model if the polytomous items share their steps, or else the PCM."""
    spacings = np.diff(intercept[count_values(intercept) > 1])
    are_shared = len(spacings) > 1 and np.allclose(
        spacings, spacings[0], rtol=0, atol=SHARED_STEP_TOLERANCE, equal_nan=True
    )
    return RSM if are_shared else PCM


def _validate_links(
    parameters: ItemParameters, families: tuple[ItemFamily, ...], choice: FamilyChoice
) -> None:
    columns = parameters.columns
    is_polytomous = count_values(parameters.intercept) > 1
    columns.reject_items(
        is_polytomous & [family.is_binary for family in families],
        "a binary item has only one threshold.",
    )
    if parameters.links:
        is_contradicted = [
            link not in (None, family.link)
            for link, family in zip(parameters.links, families, strict=True)
        ]
        columns.reject_items(
            is_polytomous & is_contradicted,
            "its model conflicts with its columns, which are those of another model.",
        )
    if choice.polytomous is not None:
        has_link = np.array([family.link is choice.polytomous.link for family in families])
        if not np.any(is_polytomous & has_link):
            columns.reject_items(
                is_polytomous,
                f"its model in the table conflicts with --model {choice.polytomous}. Omit --model.",
            )


def _validate_slopes(
    parameters: ItemParameters,
    families: tuple[ItemFamily, ...],
    stated_families: list[ItemFamily | None],
) -> None:
    columns = parameters.columns
    if not parameters.has_slopes:
        is_polytomous = np.any(count_values(parameters.intercept) > 1)
        columns.reject_items(
            [not family.has_unit_slope for family in families],
            "there is no column of slopes (discriminations). Name that column a or, if all slopes "
            f"are 1, pass --model {'pcm' if is_polytomous else 'rasch'}.",
        )
    is_constrained = np.array(
        [
            stated_family is None and not family.has_free_slope
            for family, stated_family in zip(families, stated_families, strict=True)
        ]
    )
    if is_constrained.any():
        columns.reject_items(
            is_constrained & (parameters.slope != parameters.slope[is_constrained][0]),
            "its slope differs from those of the other items, which --model does not allow. Pass "
            "--model 2pl for binary items, or --model gpcm for partial credit items.",
        )


def _validate_guessing(
    columns: BankColumns, families: tuple[ItemFamily, ...], guessing: Floats
) -> None:
    has_guessing = np.array([family.has_guessing for family in families])
    columns.reject_items(
        (guessing < 0) | (guessing >= 1), "guessing must be at least 0 and less than 1."
    )
    columns.reject_items(
        (guessing > 0) & ~has_guessing, "it has a guessing parameter but is not a 3pl item."
    )
    columns.reject_items(
        has_guessing & np.isnan(guessing), "a 3pl item needs a value in a column named guessing."
    )

"""Identifies the sign of a scale with signed slopes, whose likelihood is reflection-invariant."""

import numpy as np
from numpy.typing import NDArray

from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.model.principal_component import PrincipalComponent, compute_first_principal_component
from fastirt.utils.arrays import Floats

# Before the fit, the person of --positive is rejected if either statistic is below its limit.
MIN_SIGN_Z = 1.3  # the absolute sum of the person's terms, over their Euclidean norm
MIN_ABSOLUTE_SCORE = 0.15  # the person's component score, adjusted for the number of responses


def find_person_row(responses: Responses, person_id: object, option_name: str) -> int:
    """Return the row of `person_id`, who must have responses. Errors name `option_name`."""
    person_ids = responses.person_ids
    rows = np.flatnonzero(person_ids.astype(np.dtypes.StringDType()) == str(person_id).strip())
    if len(rows) != 1:
        examples = ", ".join(repr(str(example)) for example in person_ids[:3])
        subject = f"{len(rows)} persons have" if len(rows) else "no person has"
        raise InputError(
            f"{option_name} {person_id!r}: {subject} this ID. The first IDs are {examples}."
        )
    if not responses.response_counts[rows[0]]:
        raise InputError(f"{option_name} {person_id!r}: this person has no responses.")
    return int(rows[0])


def build_uncertain_sign_error(
    person_id: object, responses: Responses, component: PrincipalComponent
) -> InputError:
    """Return the error that rejects `person_id` and suggests the extremes of `component`."""
    highest_id = str(responses.person_ids[np.argmax(component.scores)])
    lowest_id = str(responses.person_ids[np.argmin(component.scores)])
    return InputError(
        f"--positive {person_id!r}: this person's sign is uncertain, so it cannot identify the "
        "direction of the scale. Name a person near an end of the scale, such as "
        f"{highest_id!r} or {lowest_id!r}."
    )


def compute_oriented_component(
    responses: Responses,
    frequencies: Floats,
    *,
    item_category_index: NDArray[np.int32] | None,
    category_frequencies: Floats,
    positive_person_id: str | None,
) -> PrincipalComponent:
    """Return the first principal component, with the sign that defines the scale's direction.

    The score of `positive_person_id` is positive; if that is None, the mean loading is. The other
    arguments are those of `compute_first_principal_component`.
    """
    component = compute_first_principal_component(
        responses, frequencies, item_category_index, category_frequencies
    )
    if positive_person_id is None:
        # If the mean loading rounds to 0, the first nonzero loading determines the sign.
        candidates = np.round(np.append(component.loadings.mean(), component.loadings), 3)
        return component.apply_sign(np.sign(candidates[np.argmax(candidates != 0)]) or 1.0)
    row = find_person_row(responses, positive_person_id, "--positive")
    if not _has_certain_sign(responses, component, row):
        raise build_uncertain_sign_error(positive_person_id, responses, component)
    return component.apply_sign(np.sign(component.scores[row]))


def _has_certain_sign(responses: Responses, component: PrincipalComponent, row: int) -> bool:
    entries = slice(responses.row_offsets[row], responses.row_offsets[row + 1])
    item_starts = responses.category_offsets[responses.item_index[entries]]
    terms = component.category_terms[item_starts + responses.category_index[entries]]
    # A score is a sum, so it grows with the number of responses.
    adjusted_score = abs(component.scores[row]) * responses.response_counts.mean() / len(terms)
    return bool(
        adjusted_score >= MIN_ABSOLUTE_SCORE
        and abs(terms.sum()) >= MIN_SIGN_Z * np.linalg.norm(terms)
    )

"""Test forms whose takers have their own mean and sd of theta within each group."""

from typing import NamedTuple

import numpy as np

from fastirt.data.responses import Responses
from fastirt.kernels.responses.sparse_reductions import sum_by_row
from fastirt.model.latent.design_matrix import select_independent_columns
from fastirt.model.latent.groups import Groups, count_represented_persons
from fastirt.utils.arrays import Floats, Indices

MIN_FORM_SIZE = 25  # persons


class Strata(NamedTuple):
    """The combinations of a group and a form, ordered by group. Each has its own sd."""

    labels: tuple[str, ...]
    stratum_indices: Indices  # for each row of the responses


class FormDesign(NamedTuple):
    """The regression of theta on the strata."""

    matrix: Floats  # (population, stratum)
    basis: Floats  # (stratum, contrast): shifts whose effects on the persons are orthonormal


def assign_forms(responses: Responses, forms: tuple[tuple[int, ...], ...]) -> Indices:
    """Return, for each row of `responses`, the first of `forms` with the most of its responses."""
    form_indices = np.zeros(responses.person_count, dtype=np.intp)
    max_counts = np.zeros(responses.person_count)
    for form_index, item_indices in enumerate(forms):
        is_on_form = np.bincount(item_indices, minlength=responses.item_count).astype(float)
        counts = sum_by_row(responses.row_offsets, responses.item_index, is_on_form)
        form_indices[counts > max_counts] = form_index
        max_counts = np.maximum(max_counts, counts)
    return form_indices


def build_strata(
    responses: Responses, forms: tuple[tuple[int, ...], ...], groups: Groups
) -> Strata:
    """Cross `groups` with `forms`. A group's rare forms are merged into its most frequent one."""
    form_count = len(forms)
    group_count = len(groups.labels)
    group_offsets = groups.group_indices * form_count
    keys = group_offsets + assign_forms(responses, forms)
    counts = count_represented_persons(responses) * (responses.response_counts > 0)
    sizes = np.bincount(keys, counts, group_count * form_count)
    modal_forms = sizes.reshape(group_count, form_count).argmax(axis=1)
    modal_keys = group_offsets + modal_forms[groups.group_indices]
    keys = np.where(sizes[keys] < MIN_FORM_SIZE, modal_keys, keys)
    distinct_keys, stratum_indices = np.unique(keys, return_inverse=True)
    labels = tuple(
        f"{form_index + 1}:{groups.labels[group_index]}" if group_count > 1 else f"{form_index + 1}"
        for group_index, form_index in zip(*np.divmod(distinct_keys, form_count), strict=True)
    )
    return Strata(labels, stratum_indices)


def build_form_design(
    stratum_indices: Indices, group_indices: Indices, design: Floats, sizes: Floats
) -> FormDesign:
    """Return the indicators of `stratum_indices`, minus their regression on `design`.

    Forms may be assigned by ability. With these columns, the group means and the coefficients of
    `design` remain those of all takers together, instead of being conditional on the form. The
    arguments have a row for each population, and `sizes` are the weights.
    """
    proportions = sizes / sizes.sum()
    indicators = np.eye(stratum_indices.max() + 1)[stratum_indices]
    weighted_design = design.T * proportions
    projection = np.linalg.solve(weighted_design @ design, weighted_design @ indicators)
    matrix = indicators - design @ projection
    covariance = (matrix.T * proportions) @ matrix
    retained = select_independent_columns(covariance)
    basis = np.zeros((len(covariance), len(retained)))
    basis[retained] = np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(retained, retained)])).T
    # A shift that a group's strata share has no effect, so their mean shift can be made 0.
    stratum_sizes = sizes @ indicators
    for group_index in np.unique(group_indices[sizes > 0]):
        strata = np.unique(stratum_indices[group_indices == group_index])
        basis[strata] -= np.average(basis[strata], axis=0, weights=stratum_sizes[strata])
    return FormDesign(matrix, basis)

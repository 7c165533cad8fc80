"""Console text on measurement invariance: linking error, anchor drift and DIF."""

import numpy as np

from fastirt.analysis.posterior import Posterior
from fastirt.items.bank import Bank
from fastirt.report.console import format_truncated_table
from fastirt.table.table import Table
from fastirt.utils.formatting import format_name_list, format_shell_argument

PRINTED_DRIFT_COLUMNS = ("item", "shift", "shift_sd", "slope_ratio")
PRINTED_DIF_COLUMNS = ("item", "group", "dif", "lower", "upper", "flag", "points", "theta_bias")


def format_invariance_paragraphs(posterior: Posterior) -> list[str]:
    """Return the paragraphs on the anchors and on DIF, for those that `posterior` has."""
    spec = posterior.model_spec
    paragraphs = []
    if spec.anchors is not None:
        paragraphs.append(_format_anchor_treatment(posterior, spec.anchors))
        if spec.anchors.draws is not None:
            paragraphs.append(_format_linking_error(posterior))
        paragraphs.append(_format_drift(posterior))
    if spec.dif:
        paragraphs.append(_format_dif(posterior))
    return paragraphs


def _format_anchor_treatment(posterior: Posterior, anchors: Bank) -> str:
    if anchors.draws is None:
        return "The bank states no errors, so the anchors are constants at its values."
    source = "errors" if anchors.has_table_errors else "posterior"
    if posterior.model_spec.fix_anchors:
        return f"The anchors keep the bank's values and {source}, unchanged by these responses."
    difficulty = posterior.point_bank.select_items(anchors.items).difficulty
    threshold = np.argmax(np.nan_to_num(np.abs(difficulty - anchors.difficulty)))
    index = anchors.parameter_index
    item = anchors.items[index.threshold_item_indices[threshold]]
    return (
        f"The anchors have the bank's values and {source} as their prior, and these responses "
        f"update them. The largest change is in b{index.threshold_ranks[threshold] + 1} of "
        f"{format_name_list([item])}, from {anchors.difficulty[threshold]:z.2f} to "
        f"{difficulty[threshold]:z.2f}. To keep them unchanged, pass --fix-anchors."
    )


def _format_linking_error(posterior: Posterior) -> str:
    from fastirt.analysis.parameters.population import build_population_table

    table = build_population_table(posterior)
    means = table.take(table["parameter"] == "mean")
    text = (
        f"Linking error: {means['linking_error'][0]:.3f}. It is the part of the mean's sd, "
        f"{means['sd'][0]:.3f}, that comes from the anchors' uncertainty."
    )
    headers = {"label": "group", "estimate": "mean", "sd": "sd", "linking_error": "linking_error"}
    groups = Table({header: means[column][1:] for column, header in headers.items()})
    return f"{text}\n{format_truncated_table(groups)}" if len(groups) else text


def _format_drift(posterior: Posterior) -> str:
    from fastirt.analysis.invariance.drift import compute_drift_if_inexpensive, count_tested_anchors

    table = compute_drift_if_inexpensive(posterior)
    if isinstance(table, str):
        return table
    tested_count = count_tested_anchors(table)
    flagged = table.take(table["flag"] != "")
    if not tested_count:
        return (
            "Drift cannot be checked: these responses do not allow the anchors to be compared "
            "with each other."
        )
    if not len(flagged):
        return f"Drift: none of {tested_count:,} anchors is flagged."
    if not posterior.model_spec.keep_drifted:
        outcome = "Every listed anchor was released, and is estimated as a new item"
    elif 2 * len(flagged) >= tested_count:
        outcome = (
            "This fit still uses them as anchors. With so many flagged, the responses cannot show "
            "which anchors are stable"
        )
    else:
        outcome = (
            "This fit still uses them as anchors. To re-estimate them, fit again with --release "
            f"{format_shell_argument(flagged['item'].tolist())}"
        )
    listing = format_truncated_table(Table({name: flagged[name] for name in PRINTED_DRIFT_COLUMNS}))
    return (
        f"Drift from the bank in {len(flagged):,} of {tested_count:,} anchors; a positive "
        f"shift means a harder item.\n{listing}\n{outcome}."
    )


def _format_dif(posterior: Posterior) -> str:
    from fastirt.analysis.invariance.dif import COMPARED_FLAGS, DIF_FLAGS, build_dif_table

    table = build_dif_table(posterior)
    flagged = table.take(np.isin(table["flag"], DIF_FLAGS))
    flagged = flagged.take(np.argsort(-np.abs(flagged["dif"])))
    compared_items = set(table["item"][np.isin(table["flag"], COMPARED_FLAGS)])
    lines = [
        f"DIF against group {table['reference'][0]}: {len(set(flagged['item'])):,} of "
        f"{len(compared_items):,} items are flagged. DIF is in logits; a positive value means "
        "higher item scores at equal theta."
    ]
    if len(flagged):
        listing = Table({name: flagged[name] for name in PRINTED_DIF_COLUMNS})
        lines.append(format_truncated_table(listing))
    lines.append(
        f"This assumes that {describe_dif_assumption(posterior)}: a shift that they all share is "
        "attributed to theta."
    )
    return "\n".join(lines)


def describe_dif_assumption(posterior: Posterior) -> str:
    """Return the assumption that identifies the DIF of `posterior`, as a clause."""
    if posterior.model_spec.anchors is None:
        return "most items have no DIF"
    return "the anchors have no DIF"

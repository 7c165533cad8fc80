"""Selection of items by name with --items, --item-info and --exclude."""

from collections.abc import Sequence

from fastirt.data.name_matching import match_item_names, select_name_indices
from fastirt.errors import InputError
from fastirt.options.parsing import parse_list_option
from fastirt.readers.responses.request import ReadRequest
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.formatting import format_name_list


def select_listed_names(
    table: EncodedTable,
    names: Sequence[str],
    request: ReadRequest,
    *,
    applies_exclusions: bool = True,
) -> list[int]:
    """Return the sorted indices of the `names` of `table` that every given option selects.

    --exclude is ignored unless `applies_exclusions`.
    """
    source_name = table.source_name
    indices = set(range(len(names)))
    if patterns := parse_list_option(request.options.items):
        indices = set(select_name_indices(source_name, names, patterns, "--items"))
    if request.info_items is not None:
        matches = match_item_names(names, request.info_items)
        if not matches:
            raise InputError(
                f"{source_name}: none of {format_name_list(names)} is an item of --item-info, "
                f"which has {format_name_list(request.info_items)}."
            )
        indices &= {index for index, _ in matches}
    if applies_exclusions and (patterns := parse_list_option(request.options.exclude)):
        indices -= set(select_name_indices(source_name, names, patterns, "--exclude"))
    if not indices:
        raise InputError(
            f"{source_name}: no item is left after --items, --item-info and --exclude."
        )
    return sorted(indices)

"""Formulas and merged cells in Excel workbooks."""

import io
import zipfile

import openpyxl
import pytest

from fastirt.errors import InputError
from tests.readers.helpers import decode_person_column, format_patterns
from tests.readers.tabular.helpers import FILE_DIRECTORY, read_sample


def store_formula_result(cell_attributes, value, is_calculated):
    """Return formulas.xlsx with `value` stored for its formula, as another program would."""
    workbook = io.BytesIO()
    with (
        zipfile.ZipFile(FILE_DIRECTORY / "formulas.xlsx") as source,
        zipfile.ZipFile(workbook, "w") as target,
    ):
        for name in source.namelist():
            text = source.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            text = text.replace("><f>1</f><v></v>", f"{cell_attributes}><f>1</f><v>{value}</v>")
            target.writestr(name, text.replace('fullCalcOnLoad="1"', "") if is_calculated else text)
    return io.BytesIO(workbook.getvalue())


def test_formula_without_a_calculated_value_is_rejected(read_data):
    with pytest.raises(InputError, match="cell C3: the formula has no calculated value"):
        read_sample("formulas.xlsx")
    with pytest.raises(InputError, match="cell C3: the formula has no calculated value"):
        read_data(store_formula_result("", "0", is_calculated=False))


@pytest.mark.parametrize(("attributes", "value"), [("", "1"), ("", "0"), (' t="str"', "")])
def test_calculated_formula_is_read_as_its_value(read_data, attributes, value):
    responses = read_data(store_formula_result(attributes, value, is_calculated=True))
    assert format_patterns(responses) == f"101 0{value or '.'}1 110 001"


def test_merged_cells_are_filled():
    responses = read_sample("merged.xlsx", person_columns=["school"])
    assert decode_person_column(responses, "school") == ["N", "N", "S", "S"]


def test_merged_title_and_double_width_column_are_not_repeated(read_data, tmp_path):
    workbook = openpyxl.Workbook()
    rows = [["Spring"], ["id", "q1", None, "q2", "q3"], ["a", 1, None, 0, 1], ["b", 0, None, 1]]
    for row in rows:
        workbook.active.append(row)
    for cell_range in ("A1:E1", "B2:C2", "B3:C3", "B4:C4", "D4:E4"):
        workbook.active.merge_cells(cell_range)
    workbook.save(tmp_path / "a.xlsx")
    responses = read_data(tmp_path / "a.xlsx")
    assert responses.item_names == ("q1", "q2", "q3")
    assert format_patterns(responses) == "101 011"

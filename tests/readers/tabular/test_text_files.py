"""Encodings, archives, fixed width, stray quotes and the ID fields of JSON Lines."""

import io
import zipfile

import pytest

from fastirt.errors import InputError
from fastirt.readers.tabular.text_table import TextTable, read_text_table
from tests.readers.helpers import format_patterns
from tests.readers.tabular.helpers import FILE_DIRECTORY, join_notes, read_sample


def build_archive(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    return io.BytesIO(archive.getvalue())


def test_assumed_encoding_is_reported_and_can_be_set():
    notes = join_notes(read_sample("cp1251.csv"))
    assert "read as Windows-1252, with characters such as" in notes
    assert "È" in notes
    assert "Èâàí" not in notes
    assert "cp1251.csv" not in notes
    assert "--encoding cp1251" in notes
    responses = read_sample("cp1251.csv", encoding="cp1251")
    assert responses.person_ids.tolist()[:3] == ["Иван", "Ольга", "Пётр"]
    assert "1252" not in join_notes(responses)
    with pytest.raises(InputError, match="not valid text in --encoding utf-8"):
        read_sample("cp1251.csv", encoding="utf-8")
    with pytest.raises(InputError, match="--encoding 'russian' is unknown"):
        read_sample("cp1251.csv", encoding="russian")


@pytest.mark.parametrize("encoding", ["gb18030", "shift_jis", "utf-16-le", "utf-8-sig"])
def test_encoding_option_decodes_the_file(read_data, encoding):
    content = "id,q1,q2\n山田,1,0\n田中,0,1\n".encode(encoding)
    assert read_data(io.BytesIO(content), encoding=encoding).person_ids.tolist() == ["山田", "田中"]


@pytest.mark.parametrize("key_encoding", ["cp1251", "utf-8"])
def test_key_has_the_encoding_of_the_responses_or_is_unicode(read_data, key_encoding):
    key = io.BytesIO("item,key\nЖди,A\nЛиф,B\n".encode(key_encoding))
    data = io.BytesIO("id,Жди,Лиф\nann,A,A\nbob,B,B\n".encode("cp1251"))
    assert format_patterns(read_data(data, key=key, encoding="cp1251")) == "10 01"


def test_zip_archive_of_one_file_is_read(read_data):
    assert format_patterns(read_sample("zipped.csv.zip")) == "101 011 110 001"
    workbook = (FILE_DIRECTORY / "merged.xlsx").read_bytes()
    archive = build_archive({"data/": "", "data/a.xlsx": workbook, "__MACOSX/._a.xlsx": "x"})
    assert format_patterns(read_data(archive, items="q*")) == "10 01 11 00"
    with pytest.raises(InputError, match=r"must contain one file, but this one has a\.csv, b\.csv"):
        read_data(build_archive({"a.csv": "1", "b.csv": "2"}))
    content = build_archive({"a.csv": "q1,q2\n1,0\n0,1\n"}).getvalue()
    with pytest.raises(InputError, match="Bad CRC"):
        read_data(io.BytesIO(content.replace(b"1,0\n", b"0,0\n")))


@pytest.mark.parametrize("pad_rows", [False, True])
def test_gaps_in_fixed_width_text_are_missing_responses(pad_rows):
    lines = (FILE_DIRECTORY / "spaced.dat").read_text().splitlines()
    responses = read_sample("spaced.dat", pad_rows=pad_rows)
    expected_patterns = [line.ljust(15)[4::2].replace(" ", ".") for line in lines]
    assert format_patterns(responses).split() == expected_patterns
    assert responses.person_ids.tolist() == [line[:3] for line in lines]


@pytest.mark.parametrize(
    ("text", "patterns"),
    [
        ("id  q1 q2 q3|ann     1  0|bob  1  0  1|cyd  0  1", ".10 101 01."),
        ("id q1 q2 q3|ann   1 0|bob 1 0 1|cyd 0   1", ".10 101 0.1"),
        ("q1 q2 q3|ann   1 0|bob 1 0 1|cyd 0   1", ".10 101 0.1"),
        ("s01 1 0||s02 0 1|s03     1 0|s04     0 1", "10.. 01.. ..10 ..01"),
        ("s01   1 0|s02 1 0 1|s03 0 1 1|", ".10 101 011"),
        ("id  q1 q2 q3|ann     1  0|bob     0  1|", ".10 .01"),
        ("s01 1 0    |s02 0 1    |s03     1 0|s04     0 1|", "10.. 01.. ..10 ..01"),
        ("  1 0|1 0 1|0   1", ".10 101 0.1"),
        ("id q1 q2|ann 1 0|bob   0 1|cyd 1 1", "10 01 11"),
        ("s01 1 0|s02   0 1|s03 1 1", "10 01 11"),
        ("id  q1  q2|ann  1  0|roberto  0  1", "10 01"),
    ],
)
def test_spaced_text_keeps_responses_with_their_items(read_data, text, patterns):
    assert format_patterns(read_data(text)) == patterns


@pytest.mark.parametrize("pad_rows", [False, True])
def test_gap_in_unaligned_text_is_rejected(read_data, pad_rows):
    with pytest.raises(InputError, match=r"line 3: .*not aligned.*Write NA"):
        read_data("id q1 q2 q3|al 1 0 1|roberto   1 0|cyd 0 1 1", pad_rows=pad_rows)


@pytest.mark.parametrize(
    ("text", "column", "patterns"),
    [
        ("s01  110|s02 00 0|s03 101", "2", ".110 00.0 101."),
        (" 110|00 0|1011", "1", ".110 00.0 1011"),
        ("id marks|s01  110|s02 0010", "marks", ".110 0010"),
        ("s1 1110|s20 0000|s300 1011", "2", "1110 0000 1011"),
    ],
)
def test_spaces_in_a_response_string_keep_their_positions(read_data, text, column, patterns):
    assert format_patterns(read_data(text, response_string=column)) == patterns


@pytest.mark.parametrize("separator", " ,")
def test_first_string_of_options_is_not_a_header(read_data, separator):
    text = "s1 CABD|s2 CABA|s3 AABC".replace(" ", separator)
    responses = read_data(text, response_string="2", key=list("CABD"))
    assert format_patterns(responses) == "1111 1110 0110"


@pytest.mark.parametrize("pad_rows", [False, True])
def test_ditto_marks_are_rejected(read_data, pad_rows):
    with pytest.raises(InputError, match=r"line 3: a double quote opens a cell.*ditto mark"):
        read_sample("ditto_marks.tsv", items="q*", pad_rows=pad_rows)
    for text in ('id,x,y,q1|a,n,m,1|b,",",0|c,n,m,0', 'id,x,y,q1|a,n,",1|b,",m,0|c,n,m,0'):
        with pytest.raises(InputError, match="ditto mark"):
            read_data(text, items="q1", pad_rows=pad_rows)


def test_cell_with_line_breaks_is_read(read_data):
    text = 'id,note,q1,q2|a,"late,|and ill",1,0||"b",,0,1'
    assert format_patterns(read_data(text, items="q*")) == "10 01"


def test_ragged_rows_are_compared_with_the_widest():
    with pytest.raises(InputError, match="line 1: found 1 cell, but line 5 has 5 columns"):
        read_sample("ragged.csv")


def test_json_lines_use_the_subject_id_or_ask_for_one(read_data):
    assert read_sample("two_id_fields.jsonl").person_ids.tolist() == ["a", "b"]
    text = (FILE_DIRECTORY / "two_id_fields.jsonl").read_text().replace("subject_id", "user_id")
    with pytest.raises(InputError, match=r"id, user_id could identify the persons.*--id"):
        read_data(text)
    assert format_patterns(read_data(text, id="user_id")) == "1. .0"
    assert read_data(text.replace("run1", "run0", 1)).person_count == 2


def test_text_table_has_its_title_and_defers_to_another_parser():
    text = "Échelle, D = 1.7\nitem,a,b,c,d\nq1,1,0,0,\nq2,2,1,0,\n"
    table = read_text_table(io.StringIO(text), parse_text=lambda name, text: None)
    assert table.title == "Échelle, D = 1.7"
    assert table.header == ["item", "a", "b", "c", "d"]
    table = read_text_table(
        io.StringIO(text), "t", lambda name, text: TextTable(name, [text], [], [])
    )
    assert table.header == [text]

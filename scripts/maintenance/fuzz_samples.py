"""The valid inputs that `fuzz_parsers` mutates, and the fragments that it inserts."""

from pathlib import Path
from typing import Any

type Sample = tuple[str, dict[str, Any]]  # the text of a file, and the options that read it

FRAGMENTS = [
    text.encode()
    for text in (
        *"\t\n\r \",;|'#=.-+:/\\()[]{}*\0\x0b\x1c\x85\xa0\u2028\ufeff\u2212²٣é题ß",
        *("", "\r\n", '""', "   ", "0", "1", "2", "9", "-1", "0.5", "1,5", "1.000", "255", "1e9"),
        *("1e308", "1e999", "1e-320", "9" * 20, "9" * 5000, "NA", "nan", "inf", "TRUE", "null"),
        *("id", "item", "q1", "key", "total", "mean", "A", "a", "b1", "d", "c", "2pl", "grm"),
        *("list(", "c(", "structure(", ".Data =", ".Dim =", "1:5", "2L"),
    )
]
BUGS_INITS_SAMPLES = {
    "lsat.data.txt": ["list(alpha = c(0, 0, 0, 0, 0), beta = 1)", "list(alpha = 1:5, beta = 2L)"],
    "bones.data.txt": ["list(theta = c(0.5, 1, 2, 3, 5, 6, 7, 8, 9, 12, 13, 16, 18))"],
}
KEYED_RESPONSES = "id,q1,q2,q3\nann,A,B,C\nbob,B,B,A\ncy,A,,C\n"
KEY_SAMPLES = [
    "item,key\nq1,A\nq2,B|C\nq3,C\n",
    "q1,q2,q3\nA,B,C\n",
    "item,A,B,C\nq1,0,2,1\nq2,1,0,0\nq3,0,0,1\n",
    "item,option,score\nq1,A,1\nq1,B,0\nq2,B,2\nq2,A,0\nq3,C,1\nq3,A,0\n",
]
RESPONSE_SAMPLES: list[Sample] = [
    ("id,q1,q2,q3\nann,1,0,1\nbob,0,,1\ncy,1,1,0\ndi,0,0,NA\ned,1,1,1\n", {}),
    ("Spring term\r\n\r\nname;q1;q2;w\r\nJosé;1;3;1,5\r\nÅsa;2;2;0,5\r\n", {"weight": "w"}),
    ('"id"\t"note"\t"q1"\t"q2"\n"a"\t"x\n""y"""\t1\t0\n"b"\t""\t0\t1\n', {"items": "q*"}),
    ("1 0 1 12\n0 0 1 3\n1 1 0 7\n", {"header": 0, "count": "item4"}),
    ("id,item,score\na,q1,1\na,q2,0\nb,q1,0\nb,q2,1\n", {"long": "id,item,score"}),
    ("id,term,vote,yes\na,1,1,1\na,1,2,0\nb,1,1,0\nb,2,1,1\n", {"long": "id,term+vote,yes"}),
    ("item,ann,bob,cy\nq1,1,0,1\nq2,0,0,1\n", {"items_in_rows": True}),
    ("s01   1 1 0\ns02 0 0   0\ns03 1 0 1 1\ns04 1 1 0\n", {}),
    ("id q1 q2 q3\nann     1   0\nbob 1   0   1\ncy  0   1\n", {}),
    ("s01  1110\ns02 00 00\ns03 10111\n", {"response_string": "item2"}),
    ("id,answers\nann,ABC\nbob,B.C\n", {"response_string": "answers", "key": ["A", "B", "C"]}),
    ('{"subject_id": "a", "responses": {"q1": 1}}\n{"subject_id": "b", "responses": {}}\n', {}),
    ('[{"id": 1, "q1": 1, "q2": null}, {"id": 2, "q1": 0, "q2": true}]', {}),
    (
        "StartDate,Status,ResponseId,Q1,Q2\nStart Date,Response Type,Response ID,Sad?,Tired?\n"
        'a,b,"{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
        "2026,0,R_1,1,2\n2026,1,R_2,2,1\n2026,0,R_3,2,2\n",
        {},
    ),
    (
        "Last name,Email address,Grade/3.00,Q. 1 /1.00,Q. 2 /2.00\nLee,a@b,1.00,1.00,-\n"
        "Roy,c@d,0.67,0.00,0.67\nKim,e@f,-,-,-\nOverall average,,0.83,0.50,0.33\n",
        {},
    ),
    (
        "name,id,1: Sum?,1.0,2: Prime?,2.0,n correct,n incorrect,score\n"
        "Lee,7,A,1.0,B,0.0,1,1,1.0\nRoy,8,B,0.0,C,2.0,1,1,2.0\n",
        {},
    ),
    (
        "Timestamp,Username,Sum?,Sum? [Score],Sum? [Feedback],Odd?,Odd? [Score]\n"
        "2026/1/1,a@b,4,1.00 / 1,,3,-- / 2\n2026/1/2,c@d,5,0.00 / 1,,2,2.00 / 2\n",
        {},
    ),
    ("record_id,sad,tired,mood_complete\n1,0,2,2\n2,1,1,0\n", {}),
]
RANDOM_OPTIONS: list[dict[str, Any]] = [
    {"pad_rows": True},
    {"header": 0},
    {"header": 2},
    {"items": "*"},
    {"exclude": "q1"},
    {"where": "q1=1"},
    {"recode": "1|2=1,0=0"},
    {"wrong": "blank", "reverse": "*"},
    {"missing": "9", "not_reached": "missing"},
    {"categories": "0,1,2"},
    {"response_string": "item1"},
    {"encoding": "cp1251"},
]
BANK_OPTIONS: list[dict[str, Any]] = [
    {},
    {"model": "grm"},
    {"model": "2pl,gpcm"},
    {"model": "gpcm", "scaling_constant": 1.7},
    {"scaling_constant": 1.0},
]
BANK_DIRECTORY = Path(__file__).parents[2] / "tests" / "fixtures" / "banks"
# Each list is drawn equally often: the tables that mirt and TAM wrote, and all other formats.
BANK_PATH_LISTS = [
    sorted(BANK_DIRECTORY.glob("produced/*.*.*.csv")),
    sorted([*BANK_DIRECTORY.glob("*.*"), *BANK_DIRECTORY.glob("*/*bank.csv")]),
]

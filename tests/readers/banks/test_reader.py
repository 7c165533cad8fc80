"""Reading of item tables in the layouts of different programs."""

import numpy as np
import pytest

from fastirt.errors import DataWarning, InputError
from fastirt.items.bank_table import build_bank_table
from fastirt.readers.banks.reader import read_bank


@pytest.fixture
def read_bank_text(tmp_path):
    """Return a function that reads a bank from CSV text whose lines are separated by " / "."""

    def read_text(text, model=None):
        (tmp_path / "bank.csv").write_text(text.replace(" / ", "\n") + "\n")
        return read_bank(tmp_path / "bank.csv", model)

    return read_text


# Each table has a binary item p with a = 2, b = -0.5, and an item q with a = 1.5, b = -1, 2.
LAYOUTS = {
    "fastirt": ("item,model,a,b1,b2 / p,2pl,2,-0.5, / q,grm,1.5,-1,2", None, "grm"),
    "mirt": (
        '"","a1","d","g","u","d1","d2" / "p",2,1,0,1,NA,NA / "q",1.5,NA,NA,NA,1.5,-3',
        "grm",
        "grm",
    ),
    "mirt partial credit": (
        ",a1,d,ak0,ak1,ak2,d0,d1,d2 / p,2,1,NA,NA,NA,NA,NA,NA / q,1.5,NA,0,1,2,0,1.5,-1.5",
        None,
        "gpcm",
    ),
    "mirt IRTpars": (",a,b,g,u,b1,b2 / p,2,-0.5,0,1,NA,NA / q,1.5,NA,NA,NA,-1,2", "gpcm", "gpcm"),
    "mirt Rasch": ("item,itemtype,a,b1,b2 / p,Rasch,2,-0.5, / q,Rasch,1.5,-1,2", None, "pcm"),
    "PROMIS": ("item_id,item_model,a,cb1,cb2 / p,GR,2,-0.5, / q,GR,1.5,-1,2", None, "grm"),
    "TAM": (
        ",item,alpha,beta,tau.Cat1,tau.Cat2 / 1,p,2,-0.5,NA,NA / 2,q,1.5,0.5,-1.5,1.5",
        "2pl",
        "gpcm",
    ),
    "NAEP": (
        f"ItemID,slope,difficulty,guessing,d1,d2,D / p,{2 / 1.7},-0.5,0,,,1.7 / "
        f"q,{1.5 / 1.7},0.5,,1.5,-1.5,1.7",
        "2pl,gpcm",
        "gpcm",
    ),
    "Bones": ("item,delta,ncat,gamma1,gamma2 / p,2,2,-0.5, / q,1.5,3,-1,2", None, "grm"),
    "both forms": ("Frage,A,B 1,B 2,d1,d2 / p,2,-0.5,,1, / q,1.5,-1,2,1.5,-3", "Graded", "grm"),
}


@pytest.mark.parametrize(("text", "model", "expected_family"), LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_items(read_bank_text, text, model, expected_family):
    bank = read_bank_text(text, model)
    assert bank.items == ("p", "q")
    assert bank.category_counts.tolist() == [2, 3]
    assert bank.family_names[1] == expected_family
    assert bank.point.slope[0] == pytest.approx([2, 1.5])
    assert bank.difficulty == pytest.approx([-0.5, -1, 2])
    expected_labels = None
    if "cb1" in text or "gamma" in text:
        expected_labels = (("1", "2"), ("1", "2", "3"))
    elif "tau.Cat1" in text:
        expected_labels = (("0", "1"), ("0", "1", "2"))
    assert bank.category_labels == expected_labels


def test_guessing_and_scaling_constant_are_applied(read_bank_text):
    bank = read_bank_text("slope,difficulty,guessing,D / 1,0.5,0.2,1.7 / 2,0,0,1.7")
    assert bank.items == ("1", "2")
    assert bank.family_names == ("3pl", "2pl")
    assert bank.point.packed[0] == pytest.approx([1.7, 3.4, -0.85, 0, np.log(0.2), -np.inf])


def test_table_without_slopes_has_unit_slopes(read_bank_text):
    bank = read_bank_text("item,b1,b2 / p,0.5, / q,1,-1", "pcm")
    assert bank.point.packed[0, :5].tolist() == [1, 1, -0.5, -1, 1]


def test_intercept_is_converted_to_difficulty(read_bank_text):
    table = build_bank_table(read_bank_text(",a1,d,g,u / p,2,1,0,1"))
    first_row = {name: table[name][0] for name in table}
    assert first_row == {"item": "p", "model": "2pl", "a": 2, "b1": -0.5}


@pytest.mark.parametrize(
    ("text", "model", "message"),
    [
        ("item,a,b1,b2 / q,1,0,1", None, "line 2, item 'q'.*--model grm or --model gpcm"),
        (",a1,d1,d2 / q,1,1,0", "2pl", "--model grm"),
        ("item,model,a,b1,b2 / q,grm,1,0,1", "gpcm", "Omit --model"),
        ("item,a,b1,b2 / q,1,0,1", "grm,gpcm", "one for binary items"),
        ("item,a,b1,b2 / q,1,1,0", "grm", "must increase"),
        ("item,a,b1,b2,b3 / q,1,0,,2 / r,1,0,1,2", "grm", "missing before its last"),
        ("item,b / q,0", None, "no column of slopes.*--model rasch"),
        ("item,disc,b / q,1,0", "rasch", "column 'disc': found numbers"),
        ("item,a,b,x / q,1,0,20%", None, "column 'x': found numbers"),
        ("item,a,b, / p,1,0,0.2 / q,1,0,0.3", None, "column 4: found numbers"),
        ("item,id,a,b / q,0.25,1,0", None, "column 'id': found numbers"),
        ("item,a,b,reversed / p,1,0,no / q,1,0,yes", None, "'reversed'.*--reverse"),
        ("item,a,b,link / p,1,0,probit / q,2,0,probit", None, "'probit'.*--scaling-constant"),
        ("item,a,b / p,1,0 / q,2,0", "rasch", "its slope differs"),
        ("item,a,b,tau1,tau2 / q,1,0,-1,0.4", None, "do not sum to 0"),
        ("item,a,tau1,tau2 / q,1,-1,1", None, "no item location"),
        (",a1,d,u / q,1,0,1", None, "no lower one"),
        (",a1,d,c / q,1,0,0.2", None, "rename it to g"),
        (",a1,d1,d2 / q,1,1,0", "gpcm", "--model grm"),
        ("item,a,c1,c2 / q,1,0,1", "grm", "column 'c1'"),
        ("item,a,b / p,1,0 / q,,0", None, "'q': it has no slope"),
        ("item,a,b / p,1,0 / q,1,", None, "'q': it has no difficulty"),
        ("item,a,b / q,1,0 / q,1,1", None, "has the same name"),
        ("item,a,b / q,1,0 / ,1,1", None, "no name"),
        ("item,a,b / q,1,inf", None, "column 'b'"),
        ("item,a,b / q,one,0", None, "'one'"),
        ("item,a,slope,b / q,1,2,0", None, "specify the same parameter"),
        (",a1,a2,d / q,1,0.5,0", None, "unidimensional"),
        (",a,b,g,u / q,1,0,0.1,0.9", None, "four-parameter"),
        ("item,a,b,c,d / q,1,0,0.1,0.9", None, "upper asymptote"),
        ("item,a,b,D / p,1,0,1.7 / q,1,0,", None, "D is blank"),
        ("item,a,D / q,1,1.7", None, "no difficulties or intercepts"),
        ("item,a,intercept,D / q,1,0,1.7", None, "ambiguous whether"),
        ("item,a,b,guess_rate / q,1,0,0.2", None, "column 'guess_rate'.*rename it.*guessing"),
        ("item,a,b,b1,b2 / q,1,1,-1,1", "gpcm", "do not average"),
        (",a1,ak0,ak1,ak2,d0,d1,d2 / q,1,0,1.4,2,0,1,1", None, "nominal"),
        ("item,a,b,g / q,1,0,20", None, "guessing must be"),
        ("item,model,a,b,g / q,2pl,1,0,0.2", None, "not a 3pl item"),
        ("item,a,b / q,1,0", "3pl", "named guessing"),
        ("item,model,a,b / q,nominal,1,0", None, "line 2.*'nominal' is unknown; the models are"),
        ("item,model,a,b1,b2 / q,2pl,1,0,1", None, "only one threshold"),
        ("item,delta,ncat,gamma1 / q,1,3,0", None, "ncat"),
        ("item,a,b,categories / q,1,0,1|2|3", None, "each response category once"),
        ("item,a,b,population_mean,population_sd / p,1,0,0,1 / q,1,0,0,2", None, "one value"),
    ],
)
def test_invalid_or_ambiguous_table_is_rejected(read_bank_text, text, model, message):
    with pytest.raises(InputError, match=message):
        read_bank_text(text, model)


@pytest.mark.parametrize("last_rows", ["Total,3.5,-1.5,2", "MEAN,1.75,-0.75,2 / S.D.,0.25,0.25,"])
def test_row_of_totals_or_means_is_rejected(read_bank_text, last_rows):
    item_rows = "item,a,b1,b2 / p,2,-0.5, / q,1.5,-1,2 / "
    with pytest.raises(InputError, match=r"line 4, .* total, mean or other statistic"):
        read_bank_text(item_rows + last_rows, "grm")
    with pytest.warns(DataWarning, match="the last row, 'mean', is read as an item"):
        assert read_bank_text(item_rows + "mean,1.2,0.3,1", "grm").items == ("p", "q", "mean")


def test_known_descriptive_columns_and_notes_do_not_change_the_items(read_bank_text):
    bank = read_bank_text(
        "item,year,a,SE a,b,b_lower,note_disc,topic / p,2019,2,0.1,1,0.7,3,x / q,2019,3,0.1,0,,4,y"
    )
    assert bank.point.packed[0, :4].tolist() == [2, 3, -2, 0]
    assert bank.draws is None
    assert repr(bank) == (
        "<Bank: 2 items (2 2pl), read as an item table; scaling constant 1; "
        "population normal(0, 1), assumed; unused text columns: topic>"
    )


def test_published_timss_table_has_errors_in_brackets(read_bank_text):
    bank = read_bank_text(
        "Item,Slope (aj),,Location (bj),Guessing (cj),Step 1 (dj1),Step 2 (dj2) / "
        "p,0.8,(0.03),-1 (0.05),0.1 (0.02),\N{DAGGER},\N{DAGGER} / "
        "q,1,(0.02),0.5 (0.04),\N{DAGGER},0.6 (0.05),-0.6 (0.05)"
    )
    assert bank.family_names == ("3pl", "gpcm")
    assert bank.point.slope[0] == pytest.approx([1.36, 1.7])
    assert bank.difficulty == pytest.approx([-1, -0.1, 1.1])


@pytest.mark.parametrize("header", ["dimension", "Trait name", "factor"])
@pytest.mark.parametrize(("first", "second"), [("anxiety", "depression"), ("1", "2")])
def test_several_dimensions_are_refused(read_bank_text, header, first, second):
    with pytest.raises(InputError, match=rf"'{header}'.*2 traits \({first}.*{second}\)"):
        read_bank_text(f"item,a,b,{header} / p,2,1,{first} / q,3,0,{second}")


@pytest.mark.parametrize("header", ["scale", "Subscale", "domain"])
def test_several_subscales_give_a_warning(read_bank_text, header):
    with pytest.warns(DataWarning, match=f"'{header}'.*algebra.*geometry are treated as one trait"):
        bank = read_bank_text(f"item,a,b,{header} / p,2,1,algebra / q,3,0,geometry")
    assert bank.items == ("p", "q")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("header", "second"), [("trait", "Anxiety"), ("scale", ""), ("note_trait", "depression")]
)
def test_one_dimension_or_a_note_is_accepted(read_bank_text, header, second):
    bank = read_bank_text(f"item,a,b,{header} / p,2,1,anxiety / q,3,0,{second}")
    assert bank.items == ("p", "q")

"""Recognition of the value labels that mean a nonresponse, such as "Not applicable"."""

import re
from collections.abc import Mapping

from fastirt.data.labels import normalize_text, parse_integer

_PHRASES = (
    r"n\.?/?a\.?|nap|dk|(not |in)applicable|(system |user )?missing( data| value| by design)?"
    r"|(i )?(don'?t|do not) know|(can'?t|cannot) (say|choose|tell)|no (answer|response|opinion)"
    r"|refus(ed|al)( to answer)?|declined?( to answer)?|(i )?prefer not to (say|answer|respond)"
    r"|not (answered|asked|administered|ascertained|reached|presented|stated|codable|scored)"
    r"|omitted( or invalid)?|invalid( response)?|(valid |legitimate )?skip(ped)?"
    r"|multiple responses?|logically not applicable|weiss nicht|keine angabe|verweigert"
    r"|ne sait pas|sans objet|non applicable|no (sabe|contesta|aplica)"
    r"|weet niet|niet van toepassing"
)
# A label may begin with its code, and join several phrases. "Does not apply" is absent because it
# is also the lowest category of many scales.
_LABEL_PATTERN = rf"(-?[0-9]+\W+)?\(?({_PHRASES})( ?(/|,|;|or) ?({_PHRASES}))*[.)]?"


def find_nonresponse_codes(value_labels: Mapping[str, str]) -> set[str]:
    """Return the codes whose label means a nonresponse.

    A "Don't know" that is numbered between two categories is the midpoint of the scale, and is not
    returned.
    """
    codes = {
        code
        for code, label in value_labels.items()
        if re.fullmatch(_LABEL_PATTERN, normalize_text(label).replace("\u2019", "'"))
    }
    category_values = {parse_integer(code) for code in value_labels if code not in codes}
    return {
        code
        for code in codes
        if (value := parse_integer(code)) is None or not {value - 1, value + 1} <= category_values
    }

"""The `lsat` and `bones` commands."""

from typing import Any

import fastirt
from fastirt.cli.options import add_options, define_command
from fastirt.cli.printing import sample_and_print
from fastirt.options.examples import BonesOptions, LsatOptions

EXAMPLES = ["", "--data mine.txt --inits first.txt --inits second.txt --chains 2"]


@define_command(*EXAMPLES)
@add_options(LsatOptions)
def lsat(**values: Any) -> None:
    """The BUGS example LSAT: a Rasch model for five items.

    The responses of 1,000 examinees are included in the package.
    """
    sample_and_print(fastirt.lsat, values, default_stem="lsat")


@define_command(*EXAMPLES)
@add_options(BonesOptions)
def bones(**values: Any) -> None:
    """The BUGS example Bones: the skeletal ages of 13 boys.

    Their grades on 34 indicators are included in the package.
    """
    sample_and_print(fastirt.bones, values, default_stem="bones")

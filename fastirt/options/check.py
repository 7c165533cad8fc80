"""The options of `check`."""

from dataclasses import field
from typing import Annotated

from fastirt.options.data import DataOptions
from fastirt.options.declaration import Option, define_options
from fastirt.options.shared import ResponseData


@define_options()
class CheckOptions(DataOptions):
    """The arguments of `fastirt.check`."""

    data: ResponseData = field(kw_only=False)
    signed: Annotated[bool, Option("Allow items with a negative item-rest correlation.")] = False

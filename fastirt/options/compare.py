"""The options of `compare`."""

from fastirt.options.declaration import Options, define_options
from fastirt.options.shared import Threads


@define_options()
class CompareOptions(Options):
    """The keyword arguments of `fastirt.compare`."""

    threads: Threads = None

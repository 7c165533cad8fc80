"""Constants that the command-line tests share."""

from pathlib import Path

import fastirt.examples

SHORT_RUN = "--iter 40 --burn 30"
EXAMPLE_DIRECTORY = Path(fastirt.examples.__file__).parent

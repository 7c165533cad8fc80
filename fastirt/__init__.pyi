# lazy_loader reads this file at run time, and requires relative imports.
from . import plots as plots
from .api.banks import load_bank as load_bank
from .api.check import check as check
from .api.compare import compare as compare
from .api.examples import bones as bones
from .api.examples import lsat as lsat
from .api.fit import fit as fit
from .api.pool import pool as pool
from .api.runs import load as load
from .api.runs import resume as resume
from .api.score import score as score
from .api.score import sum_scores as sum_scores
from .api.simulate import simulate as simulate
from .errors import ComparisonWarning as ComparisonWarning
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataWarning as DataWarning
from .errors import DimensionWarning as DimensionWarning
from .errors import InputError as InputError
from .errors import RunNotice as RunNotice
from .errors import SamplingError as SamplingError
from .results.run import Run as Run
from .results.study import Study as Study
from .table.table import Table as Table

__version__: str

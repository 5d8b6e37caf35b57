"""Imported once by the process that kernels are forked from: the libraries that most notebooks would each import."""

import gc
import importlib

import numba

LIBRARIES = (
    "gymnasium ipykernel.kernelapp ipykernel.ipkernel joblib matplotlib.backends.backend_agg matplotlib.pyplot "
    "pandas papermill pydantic scipy.optimize scipy.stats sklearn.ensemble statsmodels.api"
)

for library in LIBRARIES.split():
    importlib.import_module(library)
numba.njit(lambda x: x)(0)  # numba sets itself up at the first call
gc.freeze()  # the collector then leaves these objects alone, and the kernels keep sharing their memory
gc.set_threshold(50_000)  # and looks less often: building trees makes many small objects, and few cycles

"""What most pages import, directly or not. The process from which kernels fork runs this."""

import atexit
import gc
import importlib
import os

LIBRARIES = """
    ipykernel.ipkernel ipykernel.kernelapp myst_nb.ext.glue
    matplotlib.backends.backend_agg matplotlib.figure matplotlib.style
    dask.array h5netcdf joblib numba scipy.optimize scipy.stats xarray
    sympy z3 torch torch._dynamo
"""

# A kernel sets this as it starts, which is too late: matplotlib reads it on import.
os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
gc.disable()
for library in LIBRARIES.split():
    importlib.import_module(library)
gc.freeze()  # Or each page's collector would walk through these objects again and again.
gc.set_threshold(50_000)
gc.enable()
atexit.register(gc.unfreeze)  # Or Triton reports its frozen objects as leaks.

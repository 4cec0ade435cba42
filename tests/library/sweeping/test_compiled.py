"""Compiled products and probes against the model's own, and compiled code that is kept on disk."""

import shutil
import subprocess
import sys
from contextlib import nullcontext
from functools import partial

import joblib
import numpy as np
import pytest
import torch
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from nsdm_lib import Problem, sweep
from nsdm_lib.geometry import unflatten
from nsdm_lib.sweeping import compiled, derivatives, run
from nsdm_lib.sweeping.objective import CompiledHessian, Objective

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
sides = st.sampled_from([1, 2, 16, 17, 40, 200])


def network(rows=20, width=5, **options):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, width), nn.Tanh(), nn.Linear(width, 1))
    return Problem(model, torch.randn(rows, 3), torch.randn(rows, 1), nn.MSELoss(), **options)


@pytest.fixture
def traced_only(monkeypatch):
    """Runs each traced graph as it is, which tests all but the compiler in a tenth of the time."""
    monkeypatch.setattr("torch._inductor.compile", lambda graph, *_: graph)
    monkeypatch.setattr(run, "PROBES_WORTH_COMPILING", 1)
    with joblib.parallel_config(n_jobs=1):
        yield


@given(sides, sides, sides)
def test_a_narrow_product_is_the_product(rows, inner, columns):
    torch.manual_seed(0)
    left, right = torch.randn(rows, inner), torch.randn(columns, inner).T
    if min(sizes := [rows, inner, columns]) > 1 and sizes.count(200) > 1:
        with pytest.raises(NotImplementedError):
            compiled._narrow_product(left, right)
    else:
        expected = left.double() @ right.double()
        np.testing.assert_allclose(compiled._narrow_product(left, right), expected, atol=1e-4)


@needs_compiler
def test_a_compiled_probe_finds_the_dense_hessians_top_eigenvalue(monkeypatch):
    monkeypatch.setattr(run, "PROBES_WORTH_COMPILING", 1)
    monkeypatch.setattr("nsdm_lib.diagnostics.prober.Hessian", pytest.fail)  # No probe is eager.
    monkeypatch.setattr(compiled, "suppress", lambda _: nullcontext())  # It must have its kernels.
    problem = network(rows=96, width=20)  # large enough for matrix kernels
    call = partial(sweep, problem, 0.05, [0.5], compiled=True, keep_weights=True)
    with joblib.parallel_config(n_jobs=1):
        found, before = call(31, every=30).sharpness[0, -1], call(30, every=0).weights[0].values
    named = dict(problem.model.double().named_parameters())

    def loss(weights):
        blocks = dict(zip(named, unflatten(weights, list(named.values())), strict=True))
        outputs = torch.func.functional_call(problem.model, blocks, problem.inputs.double())
        return (outputs - problem.targets).square().mean()

    dense = torch.autograd.functional.hessian(loss, torch.tensor(before).double())
    assert found == pytest.approx(torch.linalg.eigvalsh(dense)[-1].item(), rel=1e-4)


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        ({"chunk_size": 8}, {}),
        ({}, {"batch_size": 10, "seed": [1, 2]}),
        ({}, {"optimizer": torch.optim.AdamW}),
        ({}, {"norm": "linf"}),
    ],
)
def test_compiled_probes_are_the_models_own(traced_only, problem, options):
    call = partial(sweep, network(**problem), 0.01, [0.5], 12, every=5, **options)
    fast, slow = call(compiled=True), call(compiled=False)
    assert fast.stability_ratio.notnull().all()
    xr.testing.assert_allclose(fast, slow, rtol=1e-3)


def test_a_wide_layer_is_compiled_with_the_usual_products(traced_only):
    problem = network(rows=200, width=200)
    problem.model.insert(1, nn.Linear(200, 200))
    call = partial(sweep, problem, 0.01, [0.5], 6, every=5)
    xr.testing.assert_allclose(call(compiled=True), call(compiled=False), rtol=1e-3)


def test_a_product_that_is_not_the_models_own_is_not_used(traced_only, monkeypatch):
    objective, right = Objective(network()), derivatives.Loss.product
    objective.compile_products()
    assert objective.product is not None
    monkeypatch.setattr(derivatives.Loss, "product", lambda *a: [1.01 * x for x in right(*a)])
    call = partial(sweep, network(), 0.01, [0.5], 12, every=5)
    np.testing.assert_allclose(call(compiled=True).sharpness, call().sharpness, rtol=1e-3)


def test_a_compiled_product_is_refused_where_the_loss_is_infinite(traced_only):
    model, ones = nn.Linear(1, 1, bias=False), torch.ones(1, 1)
    objective = Objective(Problem(model, ones, ones, nn.MSELoss()))
    objective.compile_products()
    assert CompiledHessian(objective)(ones[0]).item() == pytest.approx(2)
    with pytest.raises(FloatingPointError):  # though the Hessian is still 2
        CompiledHessian(objective, shift=1e30 * ones[0])(ones[0])


IN_A_NEW_PROCESS = """
import sys, torch
from torch import nn
from torch._dynamo.utils import counters
from nsdm_lib import Problem
from nsdm_lib.sweeping.objective import Objective

def served(rows=4, target=1.0, power=2, constant=1.0, activation=nn.Identity):
    model = nn.Sequential(nn.Linear(1, 1, bias=False), activation())
    nn.init.constant_(model[0].weight, -2.0)
    factor, x = torch.tensor([constant, 1]), torch.ones(rows, 1)
    criterion = lambda out, y: (factor.prod() * (out - y) ** power).sum()
    objective, before = Objective(Problem(model, x, target * x, criterion)), hits()
    objective.compile()
    print(hits() - before, objective.loss_and_gradient()[1].item())

hits = lambda: counters["inductor"]["fxgraph_cache_hit"]
exec(sys.argv[1])
"""


@needs_compiler
def test_code_on_disk_serves_a_new_process_and_no_other_problem(tmp_path, monkeypatch):
    """The loss is rows · constant · (activation(w) − target)^power, at w = −2."""

    def process(calls):
        command = [sys.executable, "-c", IN_A_NEW_PROCESS, calls]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return [tuple(map(float, line.split())) for line in lines.splitlines()]

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    assert process("served()") == [(0, -24)]
    others = "served(power=3); served(rows=5); served(activation=nn.ReLU)"
    found = process(f"served(); served(target=2.0); {others}; served(constant=2.0)")
    assert found[:2] == [(1, -24), (1, -32)]  # Data are arguments, so the same code is right.
    assert found[2:5] == [(0, 108), (0, -30), (0, 0)] and found[5][1] == -48
    another_release = "import torch._inductor.codecache as c; c.torch_key.set(b'other'); served()"
    assert process(another_release) == [(0, -24)]

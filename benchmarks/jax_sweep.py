"""The paper's sweep in JAX. It imports no PyTorch, so that its processes start quickly."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

LAGS = 8
LAYERS = {
    "Linear": lambda x, weight, bias: x @ weight + bias,
    "Tanh": jnp.tanh,
    "SiLU": jax.nn.silu,
    "GELU": partial(jax.nn.gelu, approximate=False),
}


def _loss(layers: Sequence[str], parameters: Any, x: Array, y: Array) -> Array:
    for layer, own in zip(layers, parameters, strict=True):
        x = LAYERS[layer](x, *own)
    if jnp.issubdtype(y.dtype, jnp.floating):
        return jnp.mean((x - y) ** 2)
    return -jnp.mean(jnp.sum(jax.nn.log_softmax(x) * jax.nn.one_hot(y, x.shape[1]), axis=1))


@partial(jax.jit, static_argnames=("layers", "steps", "every", "batched"))
def _sweep(
    layers: Sequence[str],
    parameters: Any,
    data: tuple[Array, Array],
    lr: float,
    momenta: Array,
    steps: int,
    every: int,
    batched: bool,
) -> dict[str, Array]:
    start, unravel = ravel_pytree(parameters)
    norm = partial(jnp.linalg.norm, axis=-1)

    def loss(theta: Array) -> Array:
        return _loss(layers, unravel(theta), *data)

    def run(beta: Array) -> dict[str, Array]:
        def step(state: Any, _: None) -> Any:
            theta, m = state
            value, g = jax.value_and_grad(loss)(theta)
            m = beta * m + (1 - beta) * g
            return (theta - lr * m / norm(m), m), (value, g, norm(m))

        def block(carry: Any, key: Array) -> Any:
            state, recent = carry
            g, product = jax.linearize(jax.grad(loss), state[0])
            v = jax.random.normal(key, g.shape)
            v = lax.fori_loop(0, 25, lambda _, v: product(v / norm(v)), v)
            state, (values, gs, lengths) = lax.scan(step, state, length=every)
            gs = jnp.concatenate([recent, gs])
            norms = norm(gs)
            flips = [
                norm(gs[LAGS:] - gs[LAGS - k : -k]) / (norms[LAGS:] + norms[LAGS - k : -k])
                for k in range(1, LAGS + 1)
            ]
            return (state, gs[-LAGS:]), {
                "loss": values,
                "sharpness_ratio": (lr * norm(v) / (2 * norm(g)))[None],
                "flip_ratio": jnp.stack(flips, axis=1),
                "buffer_ratio": (1 - beta) / (1 + beta) * norms[LAGS:] / lengths,
            }

        first = (start, jnp.zeros_like(start)), jnp.zeros((LAGS, len(start)))
        _, log = lax.scan(block, first, jax.random.split(jax.random.key(0), steps // every))
        return {name: values.reshape(-1, *values.shape[2:]) for name, values in log.items()}

    return jax.vmap(run)(momenta) if batched else lax.map(run, momenta)


def run(*arguments: Any) -> list[dict[str, Any]]:
    """Each momentum's loss and ratios, under the names that `sweep` gives them."""
    log = jax.device_get(_sweep(*arguments))
    return [dict(zip(log, values, strict=True)) for values in zip(*log.values(), strict=True)]

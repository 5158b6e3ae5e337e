"""Scopes with a known number of equal matrix products, in a graph, a loop and a branch."""

import sys

import ergtrace
import jax
import jax.numpy as jnp

STEPS = int(sys.argv[1])


def products(x, name, count):
    with jax.named_scope(name):
        for _ in range(count):
            x = jax.nn.softmax(x @ x)
    return x


@jax.jit
def model(x, choice):
    x = products(products(x, "often", 3), "seldom", 1)
    x = jax.lax.scan(lambda x, _: (products(x, "looped", 1), None), x, length=2)[0]
    return jax.lax.cond(
        choice, lambda x: products(x, "taken", 1), lambda x: products(x, "skipped", 2), x
    )


x = model(jnp.ones((4096, 4096), jnp.bfloat16), True)
kept = []  # new addresses make XLA update its graphs
for step in range(STEPS):
    with ergtrace.region("step"):
        x = model(x, True)
    if step < 40:
        kept.append(x)
x.block_until_ready()

"""Trains a small transformer with JAX and Flax. It needs an NVIDIA GPU, Flax and Optax."""

import ergtrace
import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

BATCH, LENGTH, WIDTH, WORDS = 32, 512, 1024, 8192


class Block(nn.Module):
    @nn.compact
    def __call__(self, x):
        x += nn.SelfAttention(8, dtype=x.dtype, name="attention")(nn.LayerNorm(dtype=x.dtype)(x))
        hidden = nn.Dense(4 * WIDTH, dtype=x.dtype, name="up")(nn.LayerNorm(dtype=x.dtype)(x))
        return x + nn.Dense(WIDTH, dtype=x.dtype, name="down")(nn.gelu(hidden))


class Net(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(WORDS, WIDTH, dtype=jnp.bfloat16)(tokens)
        x = Block()(Block()(x))
        return nn.Dense(WORDS, dtype=x.dtype, name="head")(x)


net, optimizer = Net(), optax.adam(1e-4)


def loss_of(weights, tokens):
    logits = net.apply(weights, tokens)
    with jax.named_scope("loss"):
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens).mean()


@jax.jit
def train_step(weights, state, tokens):
    loss, gradients = jax.value_and_grad(loss_of)(weights, tokens)
    with jax.named_scope("optimizer"):
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(weights, updates), state, loss


def main():
    tokens = jax.random.randint(jax.random.key(0), (BATCH, LENGTH), 0, WORDS)
    weights = jax.jit(net.init)(jax.random.key(1), tokens)
    state = optimizer.init(weights)
    weights, state, loss = train_step(weights, state, tokens)  # the first call compiles
    for _ in range(300):
        with ergtrace.region("step", tokens=tokens.size):
            weights, state, loss = train_step(weights, state, tokens)
    print(f"loss {float(loss):.3f}")


if __name__ == "__main__":
    main()

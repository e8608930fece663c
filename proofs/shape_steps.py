"""Steps for generated chains of operations. Each is source over `x`, with holes that `fill` draws."""

import math
import re

from hypothesis import strategies as st

SHARED = """
    x + xp.ones({like}) ; x * xp.ones({shape}) ; (x > 0) * 2.0 ; -x ; xp.exp(x) / 2
    xp.where(x > 0, x, xp.ones({like})) ; xp.maximum(x, xp.ones({like})) ; xp.zeros_like(x)
    xp.cumsum(x, {axis}) ; xp.clip(x, 0, 1) ; x.sum({axis}) ; x.mean(axis={axis}, keepdims={flag})
    x.sum(({axis}, {axis})) ; xp.amax(x, {axis}) ; x.sum() ; x.argmax({axis}) * 1.0
    xp.linalg.norm(x, axis={axis}) ; x.reshape({refit}) ; x.reshape(-1, {n}) ; x.reshape(x.shape[0], -1)
    x.reshape(*x.shape[:-1], {n}, -1) ; xp.reshape(x, {shape}) ; x.flatten() ; x.squeeze()
    x.squeeze({axis}) ; x.swapaxes({axis}, {axis}) ; xp.moveaxis(x, {axis}, {axis}) ; x.mT ; x.ravel()
    x[{index}] ; x[{index}, {index}] ; x[{index}, {index}, {index}] ; x[..., {index}] ; x[x > 0]
    x[xp.arange({n}) * 0] ; x[:, xp.arange({n}) // {n}] ; xp.concatenate([x, x], {axis})
    xp.concatenate([x, xp.ones({like})], axis={axis}) ; xp.stack([x, x, x], {axis})
    xp.stack([x for _ in range({n})]) ; xp.vstack([x, x]) ; xp.hstack([x, x]) ; x @ xp.ones(({last}, {n}))
    x @ xp.ones({shape}) ; xp.ones(({n}, {n})) @ x ; xp.tile(x, ({n}, {n})) ; xp.broadcast_to(x, {shape})
    xp.einsum("...i,ij->...j", x, xp.ones(({last}, {n}))) ; xp.einsum("abc->ca", x)
    xp.einsum("ab,cb->ac", x, x) ; xp.tril(x) ; xp.ones((len(x), x.shape[-1] * 2)) ; xp.eye({n})
    xp.arange(1, {n} + 3, 2) * 1.0 ; rearrange(x, "a ... -> ... a") ; rearrange(x, "a b ... -> (a b) ...")
    rearrange(x, "... (h d) -> h ... d", h={n}) ; reduce(x, "a b c -> c a", "sum")
    repeat(x, "... d -> ... k 1 d", k={n}) ; xp.outer(x.ravel(), xp.ones({n})) ; x[..., slice({n})]
    x[slice(1, None, {n})]
"""
NUMPY = """
    x.T ; x.transpose({order}) ; xp.transpose(x) ; xp.expand_dims(x, {axis}) ; x.max({axis})
    x.min(axis={axis}, keepdims=True) ; x.repeat({n}, {axis}) ; xp.repeat(x, {n})
    xp.split(x, {n}, {axis})[0] ; xp.dot(x, xp.ones(({last}, {n}))) ; x.dot(xp.ones({last}))
    xp.array([x, x]) ; x.std({axis}) ; xp.pad(x, 1) ; x.astype("float32") ; xp.linspace(0, 1, {n})
"""
TORCH = """
    x.permute({order}) ; x.transpose({axis}, {axis}) ; x.unsqueeze({axis}) ; x.contiguous().view({refit})
    x.flatten({axis}) ; x.flatten({axis}, {axis}) ; x.unflatten({axis}, ({n}, -1)) ; x.max({axis})[0]
    x.min({axis}, True).values ; x.sum({axis}, True) ; torch.max(x, xp.ones({like})) ; x.topk(1, {axis})[0]
    x.norm(dim={axis}) ; x.softmax({axis}) ; F.normalize(x, dim={axis}) ; x.chunk({n}, {axis})[-1]
    x.split({n}, {axis})[-1] ; x.split([1, {n}], {axis})[1] ; x.unbind({axis})[0] ; x.t()
    x.repeat({n}, {n}, {n}) ; x.repeat_interleave({n}, {axis}) ; x.unsqueeze(0).expand({n}, *x.shape)
    x.expand(-1, {n}) ; x.gather({axis}, torch.zeros({like}).long())
    x.index_select({axis}, torch.zeros({n}).long()) ; torch.bmm(x, x.mT) ; x.mm(torch.ones({last}, {n}))
    F.pad(x, ({n}, 1)) ; x.new_zeros({n}, {n}) ; x.masked_fill(x > 0, 1) ; x.clone().unsqueeze_({axis})
    F.one_hot(x.long() * 0, {n}).float() ; F.mse_loss(x, x, reduction="none")
    F.cosine_similarity(x, x, {axis}) ; Normal(x, 1.0).log_prob(xp.ones({like}))
    Categorical(logits=x).sample().float() ; F.linear(x, torch.ones({n}, {last}))
    F.rms_norm(x, ({last},)) ; F.linear(x, nn.Linear({last}, {n}).weight)
    x @ nn.Embedding({n}, {last}).weight.T
    torch.view_as_real(torch.polar(x.float(), torch.ones({like})))
"""
LAYERS = """
    nn.Linear({last}, {n})(x) ; nn.Sequential(nn.Flatten(), nn.LazyLinear({n}), nn.ReLU())(x)
    nn.LayerNorm({last})(x) ; nn.Conv2d({second}, {n}, {n}, {k}, {pad}, {k})(x)
    nn.Conv1d({second}, {n}, {n}, stride={k}, padding={pad})(x)
    nn.Conv2d({second}, {n}, (3, 1), padding="same")(x)
    F.conv2d(x, torch.ones({n}, {second}, {k}, {n}), padding={pad})
    nn.ConvTranspose2d({second}, {n}, {n}, {k}, {pad})(x)
    nn.ConvTranspose1d({second}, {n}, 3, 2, 1, output_padding=1)(x)
    nn.MaxPool2d({n}, {k}, ceil_mode={flag})(x) ; F.max_pool1d(x, 3, {n}, 1, {k})
    F.avg_pool2d(x, {k}, padding=0, ceil_mode={flag}) ; nn.AdaptiveAvgPool2d(({n}, None))(x)
    nn.AdaptiveMaxPool1d({n})(x) ; F.adaptive_avg_pool2d(x, 1) ; nn.ZeroPad2d({pad})(x)
    nn.BatchNorm1d({second}).eval()(x) ; nn.BatchNorm2d({second}).eval()(x) ; nn.GroupNorm(1, {second})(x)
    nn.PixelShuffle(2)(x) ; nn.Upsample(scale_factor=1.5)(x) ; F.interpolate(x, size={n})
    nn.Embedding(3, {n})(x.long() * 0) ; nn.Dropout()(x)
    nn.LSTM({last}, {n}, {k}, batch_first={flag}, bidirectional={flag})(x)[0] ; nn.GRUCell({last}, {n})(x)
    nn.LSTM({last}, 6, batch_first={flag}, bidirectional={flag}, proj_size={k})(x)[1][{pad}]
    nn.LSTMCell({last}, {n})(x)[1] ; nn.GRU({last}, {n}, {k}, batch_first={flag})(x)[1]
    nn.RNN({last}, 2)(x, torch.zeros(1, {second}, 2))[1]
    nn.MultiheadAttention({last}, 1, batch_first={flag})(x, x, x)[{pad}]
    F.scaled_dot_product_attention(x, x, x)
    nn.TransformerEncoder(nn.TransformerEncoderLayer({last}, 1, 4, batch_first={flag}), 1)(x)
"""
_INDICES = ("0", "-1", ":", ":", "1:", ":-1", ":2", "::2", "-1:", "None", "...")


def steps(*tables):
    return [step.strip() for table in tables for step in re.split(r";|\n", table) if step.strip()]


def fill(draw, step, shape):
    """Mostly with what fits `shape`, and now and then with what does not."""
    rank, size = len(shape), st.integers(1, 4)

    def usually(fitting):
        return draw(st.sampled_from([fitting] * 5 + [fitting + 1]))

    def refit():
        count = math.prod(shape)
        part = draw(st.sampled_from([each for each in range(1, 7) if count % each == 0]))
        return draw(st.permutations([part, usually(count // part), 1]))

    holes = {
        "n": lambda: draw(size),
        "k": lambda: draw(st.integers(1, 2)),
        "pad": lambda: draw(st.integers(0, 1)),
        "flag": lambda: draw(st.booleans()),
        "axis": lambda: draw(st.integers(-rank, rank)),
        "index": lambda: draw(st.sampled_from(_INDICES)),
        "last": lambda: usually(shape[-1] if shape else 1),
        "second": lambda: usually(shape[1] if rank > 1 else 1),
        "shape": lambda: tuple(draw(st.lists(size, max_size=3))),
        "like": lambda: tuple(
            draw(st.sampled_from([1, usually(each)])) for each in shape[draw(st.integers(0, 1)) :]
        ),
        "refit": lambda: tuple(refit()),
        "order": lambda: tuple(draw(st.permutations(range(usually(rank))))),
    }
    return re.sub(r"\{(\w+)\}", lambda hole: str(holes[hole[1]]()), step)

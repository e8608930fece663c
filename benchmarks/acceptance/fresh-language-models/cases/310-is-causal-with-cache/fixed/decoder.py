import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention


class Attention(nn.Module):
    def __init__(self, dim, n_heads):
        super().__init__()
        self.n_heads = n_heads
        self.wq, self.wk, self.wv, self.wo = (nn.Linear(dim, dim, bias=False) for _ in range(4))

    def split(self, t):
        return t.unflatten(-1, (self.n_heads, -1)).transpose(1, 2)

    def forward(self, x, past_kv=None):
        q, k, v = self.split(self.wq(x)), self.split(self.wk(x)), self.split(self.wv(x))
        if past_kv is not None:
            k = torch.cat([past_kv[0], k], dim=2)
            v = torch.cat([past_kv[1], v], dim=2)
        out = scaled_dot_product_attention(q, k, v, is_causal=past_kv is None)
        return self.wo(out.transpose(1, 2).flatten(2)), (k, v)


class MelodyModel(nn.Module):
    def __init__(self, notes=388, dim=256):
        super().__init__()
        self.embed = nn.Embedding(notes, dim)
        self.attn = Attention(dim, 8)
        self.head = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, dim), nn.SiLU(), nn.Linear(dim, notes))

    def forward(self, tokens, past_kv=None):
        h = self.embed(tokens)
        mixed, past_kv = self.attn(h, past_kv)
        return self.head(h + mixed), past_kv


if __name__ == "__main__":
    model = MelodyModel()
    model.load_state_dict(torch.load("melody.pt"))
    model.eval()
    step_input, cache, melody = torch.tensor([[60, 62, 64]]), None, []
    with torch.no_grad():
        for _ in range(200):
            logits, cache = model(step_input, cache)
            step_input = torch.multinomial(logits[:, -1].softmax(-1), 1)
            melody.append(step_input.item())
    print(melody)

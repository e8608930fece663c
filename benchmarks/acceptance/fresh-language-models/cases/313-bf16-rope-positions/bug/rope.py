import torch
from torch import nn


def rotate_half(x):
    left, right = x.chunk(2, dim=-1)
    return torch.cat((-right, left), dim=-1)


class RotaryEmbedding(nn.Module):
    def __init__(self, head_dim, max_positions=8192, theta=10000.0):
        super().__init__()
        inv_freq = 1.0 / theta ** (torch.arange(0, head_dim, 2).float() / head_dim)
        positions = torch.arange(max_positions, dtype=torch.bfloat16)  # expect: MLB313
        angles = torch.outer(positions, inv_freq)
        angles = torch.cat((angles, angles), dim=-1)
        self.register_buffer("cos", angles.cos(), persistent=False)
        self.register_buffer("sin", angles.sin(), persistent=False)

    def forward(self, q, k):
        length = q.size(-2)
        cos, sin = self.cos[:length].to(q.dtype), self.sin[:length].to(q.dtype)
        return q * cos + rotate_half(q) * sin, k * cos + rotate_half(k) * sin


if __name__ == "__main__":
    rope = RotaryEmbedding(64)
    q = torch.randn(1, 8, 4096, 64, dtype=torch.bfloat16)
    k = torch.randn(1, 8, 4096, 64, dtype=torch.bfloat16)
    q, k = rope(q, k)
    print(q.shape, k.shape, q.dtype)

"""CT-ViT in PyTorch: the oracle for ctscribe's, with the same names."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        attended, inner = heads * head_width, 8 * width // 3
        self.heads = heads
        self.position = nn.Conv3d(width, width, 3, padding=1, groups=width)
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value = (nn.Linear(width, attended, bias=False) for _ in range(3))
        self.query_scale, self.key_scale = (nn.Parameter(torch.ones(head_width)) for _ in range(2))
        self.out = nn.Linear(attended, width, bias=False)
        self.expand, self.gate = (nn.Linear(width, inner, bias=False) for _ in range(2))
        self.contract = nn.Linear(inner, width, bias=False)

    def forward(self, grid: torch.Tensor, length: int, bias: torch.Tensor | None) -> torch.Tensor:
        x = (grid + self.position(grid.movedim(-1, 1)).movedim(1, -1)).reshape(-1, length, grid.shape[-1])
        normed = self.attention_norm(x)
        q, k, v = (
            part(normed).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query, self.key, self.value)
        )
        q, k = F.normalize(q, dim=-1) * self.query_scale, F.normalize(k, dim=-1) * self.key_scale
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, bias, scale=8.0).transpose(1, 2).flatten(2))
        normed = self.feed_forward_norm(x)
        x = x + self.contract(self.expand(normed) * F.gelu(self.gate(normed), approximate="tanh"))
        return x.reshape(grid.shape)


class Stack(nn.Module):
    def __init__(self, config: dict[str, Any], layers: int) -> None:
        super().__init__()
        sizes = config["width"], config["heads"], config["head_width"]
        self.layers = nn.ModuleList(Layer(*sizes) for _ in range(layers))
        self.norm = nn.LayerNorm(config["width"])

    def forward(self, grid: torch.Tensor, length: int, bias: torch.Tensor | None) -> torch.Tensor:
        for layer in self.layers:
            grid = layer(grid, length, bias)
        return self.norm(grid)


class CtVit(nn.Module):
    codebook: torch.Tensor

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.patch, width = config["patch"], config["width"]
        voxels = self.patch[0] * self.patch[1] * self.patch[2]
        self.embed = nn.Sequential(nn.LayerNorm(voxels), nn.Linear(voxels, width), nn.LayerNorm(width))
        self.position_bias = nn.Sequential(
            nn.Linear(2, width), nn.LeakyReLU(0.1), nn.Linear(width, width), nn.LeakyReLU(0.1),
            nn.Linear(width, config["heads"]),
        )  # fmt: skip
        self.spatial = Stack(config, config["spatial_layers"])
        self.axial = Stack(config, config["axial_layers"])
        self.register_buffer("codebook", torch.zeros(config["codes"], width))

    def forward(self, volumes: torch.Tensor) -> torch.Tensor:
        for axis, side in enumerate(self.patch, 1):
            volumes = volumes.unfold(axis, side, side)
        grid = self.embed(volumes.flatten(4))
        _, depth, height, width, _ = grid.shape
        places = torch.cartesian_prod(torch.arange(height), torch.arange(width))
        offsets, which = (places[:, None] - places).flatten(0, 1).unique(dim=0, return_inverse=True)
        bias = self.position_bias(offsets.sign() * offsets.abs().log1p())[which]
        grid = self.spatial(grid, height * width, bias.T.unflatten(1, (len(places), -1)))
        grid = self.axial(grid.movedim(1, 3), depth, None)
        return self.quantise(grid.flatten(0, 3)).unflatten(0, (len(grid), -1)).mean(1)

    def quantise(self, tokens: torch.Tensor) -> torch.Tensor:
        tokens, codes = F.normalize(tokens), F.normalize(self.codebook)
        with torch.no_grad():
            nearest = (tokens @ codes.T).argmax(1)
            sums = torch.zeros_like(codes).index_add(0, nearest, tokens)
            self.codebook.lerp_(torch.where(sums.any(1, keepdim=True), F.normalize(sums), codes), 0.2)
        return tokens + (codes[nearest] - tokens).detach()

"""Networks in PyTorch. The presets are written out from the papers, not read from shmake's layer lists,
because the tests also hold shmake's outputs and gradients against them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from workloads import Layer, Workload


class Branches(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], 1)


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        change: Tensor = super().forward(input)  # type: ignore[no-untyped-call]
        return input + change


class Encoder(nn.Module):
    """One encoder layer over a class token and all steps. Gives the token's output."""

    def __init__(self) -> None:
        super().__init__()
        self.token = nn.Parameter(torch.zeros(1, 1, 384))
        self.qkv, self.out, self.dropout = nn.Linear(384, 3 * 256), nn.Linear(256, 384), nn.Dropout(0.1)
        feed = Residual(nn.Linear(384, 256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, 384))
        self.rest = nn.Sequential(nn.LayerNorm(384), feed, nn.LayerNorm(384))

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cat([self.token.expand(len(x), 1, -1), x.transpose(1, 2)], 1)
        q, k, v = self.qkv(x).unflatten(2, (3, 4, 64)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, dropout_p=self.dropout.p * self.training)
        encoded: Tensor = self.rest(x + self.out(mixed.transpose(1, 2).flatten(2)))
        return encoded[:, 0]


def same(filters: int, kernel: int) -> nn.Module:
    return nn.LazyConv1d(filters, kernel, padding="same")  # type: ignore[arg-type]


def scales() -> nn.Module:
    def block(filters: int, kernel: int) -> list[nn.Module]:
        pad = nn.ConstantPad1d(((kernel - 1) // 2, kernel // 2), -torch.inf)
        pool = [pad, nn.MaxPool1d(kernel, 1)] if kernel > 1 else []
        return [same(filters, kernel), nn.LeakyReLU(0.01), *pool, nn.BatchNorm1d(filters)]

    return Branches(nn.Sequential(*block(32, k), *block(64, k), *block(128, k)) for k in (1, 2, 4))


def preset(name: str) -> list[nn.Module]:
    def caisson(filters: int, kernel: int) -> list[nn.Module]:
        return [nn.LazyConv1d(filters, kernel), nn.ReLU(), nn.MaxPool1d(2)]

    def msff(filters: int, kernel: int) -> list[nn.Module]:
        return [same(filters, kernel), nn.BatchNorm1d(filters), nn.ReLU(), nn.MaxPool1d(16)]

    head = [nn.LazyLinear(256), nn.Dropout(0.3), nn.LeakyReLU(0.01)]
    match name:
        case "caisson-cnn":
            dense = [nn.Flatten(), nn.LazyLinear(48), nn.ReLU(), nn.LazyLinear(16), nn.ReLU()]
            return [*caisson(6, 4), *caisson(4, 4), *caisson(5, 8), *dense]
        case "cnn":
            convolutions = [layer for filters in (32, 64, 128) for layer in (same(filters, 3), nn.LeakyReLU(0.01))]
            return [*convolutions, nn.Flatten(), nn.LazyLinear(128), nn.LeakyReLU(0.01)]
        case "mscnn":
            return [scales(), nn.Flatten(), *head]
        case "mscnn-mha":
            return [scales(), Encoder(), *head]
        case "msff-cnn":
            branches = (nn.Sequential(*msff(16, k), *msff(32, 2), nn.Flatten()) for k in (2, 16, 64, 128))
            return [Branches(branches), nn.Dropout(0.5)]
    raise ValueError(f"no preset {name}")


LAYERS: dict[str, Callable[[Any], nn.Module]] = {
    "conv": lambda it: nn.LazyConv1d(it["filters"], it["kernel"], **others(it, "filters", "kernel")),
    "max-pool": lambda it: nn.MaxPool1d(it) if isinstance(it, int) else nn.MaxPool1d(it["size"], **others(it, "size")),
    "average-pool": nn.AvgPool1d,
    "dense": nn.LazyLinear,
    "residual": lambda layers: Residual(*map(translate, layers)),
    "batch-norm": lambda _: nn.LazyBatchNorm1d(),
    "relu": lambda _: nn.ReLU(),
    "leaky-relu": lambda _: nn.LeakyReLU(0.01),
    "sigmoid": lambda _: nn.Sigmoid(),
    "flatten": lambda _: nn.Flatten(),
    "global-max-pool": lambda _: nn.Sequential(nn.AdaptiveMaxPool1d(1), nn.Flatten()),
    "global-average-pool": lambda _: nn.Sequential(nn.AdaptiveAvgPool1d(1), nn.Flatten()),
}


def others(settings: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}


def translate(layer: Layer) -> nn.Module:
    """One layer of a study, as far as the workloads use them."""
    [(name, settings)] = [(layer, None)] if isinstance(layer, str) else layer.items()
    return LAYERS[name](settings)


def network(workload: Workload) -> nn.Module:
    layers = preset(workload.model) if isinstance(workload.model, str) else map(translate, workload.model)
    model = nn.Sequential(*layers, nn.LazyLinear(workload.classes))
    # A first pass turns the lazy layers into ordinary ones.
    with torch.no_grad():
        model.eval()(torch.zeros(1, workload.channels, workload.samples))
    return model.train()

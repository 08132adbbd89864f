"""Hold one of shmake's presets against PyTorch on the same weights. The tests of stages/learn run this.

Standard input is a safetensors file with a batch `x`, the network's `values.*`, its `outputs` in inference,
and in `step.*` the gradients and running statistics of one training step. Its header has the preset's name,
the rows' classes, and the losses of a few steps of Adam.
"""

import json
import sys
from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor, nn

from peers.torch_networks import Encoder, network
from workloads import Workload

TOLERANCE = 1e-3


def layers_of(arrays: Mapping[str, Tensor], prefix: str) -> list[dict[str, Tensor]]:
    """Each layer's arrays by their own names, with the layers in the order of the list."""
    layers: dict[tuple[int, ...], dict[str, Tensor]] = {}
    for name, array in arrays.items():
        first, *parts = name.split(".")
        if first == prefix:
            parts[0] = str(sys.maxsize) if parts[0] == "output" else parts[0]
            place = tuple(int(part) for part in parts if part.isdigit())
            layers.setdefault(place, {})[".".join(part for part in parts if not part.isdigit())] = array
    return [layers[place] for place in sorted(layers)]


def flatten_order(model: nn.Module, x: Tensor) -> Tensor:
    """For each value that PyTorch's `Flatten` layers give, its place in shmake's, which go step by step."""
    order: list[Tensor] = []

    def note(_: nn.Module, inputs: tuple[Tensor]) -> None:
        _, channels, steps = inputs[0].shape  # type: ignore[assignment]
        order.append(sum(map(len, order)) + torch.arange(steps * channels).view(steps, channels).T.flatten())

    hooks = [module.register_forward_pre_hook(note) for module in model.modules() if isinstance(module, nn.Flatten)]
    model.eval()(x)
    for hook in hooks:
        hook.remove()
    return torch.cat(order) if order else torch.zeros(0)


def pair_up(model: nn.Module, layers: list[dict[str, Tensor]], order: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Each of PyTorch's parameters and statistics, with shmake's array in PyTorch's layout."""
    pairs: list[tuple[Tensor, Tensor]] = []
    inner = [part for module in model.modules() if isinstance(module, Encoder) for part in (module.qkv, module.out)]
    modules = [module for module in model.modules() if list(module.parameters(recurse=False)) and module not in inner]
    for module, ours in zip(modules, layers, strict=True):
        if isinstance(module, Encoder):
            # A key bias adds the same to all scores of a head, so shmake has none; its gradient must be zero.
            biases = [ours["query.bias"], torch.zeros_like(ours["query.bias"]), ours["value.bias"]]
            arrays = {
                "token": ours["token"].view(1, 1, -1),
                "qkv.weight": torch.cat([ours[f"{part}.weight"].T for part in ("query", "key", "value")]),
                "qkv.bias": torch.cat(biases),
                "out.weight": ours["output.weight"].T,
                "out.bias": ours["output.bias"],
            }
        else:
            weight = ours["weight"]
            if isinstance(module, nn.Linear) and len(order):
                weight, order = weight[order], order[:0]
            running = {"running_mean": ours["mean"], "running_var": ours["variance"]} if "mean" in ours else {}
            arrays = {"weight": weight.permute(*reversed(range(weight.ndim))), "bias": ours["bias"], **running}
        theirs = module.state_dict(keep_vars=True)
        pairs += [(theirs[name], array) for name, array in arrays.items()]
    assert sum(isinstance(theirs, nn.Parameter) for theirs, _ in pairs) == len(list(model.parameters()))
    return pairs


def gap(ours: Tensor, theirs: Tensor, floor: float = 0.0) -> float:
    assert ours.shape == theirs.shape, (ours.shape, theirs.shape)
    return float(torch.dist(ours, theirs.detach()) / (torch.linalg.norm(theirs.detach()) + floor))


def main() -> int:
    data = sys.stdin.buffer.read()
    header = json.loads(json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]["shmake"])
    arrays = {name: array.double() for name, array in safetensors.torch.load(data).items()}
    x, wanted = arrays["x"].transpose(1, 2), torch.tensor(header["wanted"])
    batch, channels, samples = x.shape
    model = network(Workload(header["preset"], batch, channels, samples, arrays["outputs"].shape[1])).double()
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0
    order = flatten_order(model, x)
    for theirs, ours in pair_up(model, layers_of(arrays, "values"), order):
        theirs.data.copy_(ours)
    gaps = {"outputs": gap(arrays["outputs"], model.eval()(x))}

    optimiser, losses = torch.optim.Adam(model.parameters(), lr=header["rate"]), []
    for step in range(len(header["losses"])):
        optimiser.zero_grad()
        losses.append(nn.functional.cross_entropy(model.train()(x), wanted))
        torch.autograd.backward(losses[-1])
        if step == 0:
            pairs = pair_up(model, layers_of(arrays, "step"), order)
            gradients = [(ours, theirs.grad) for theirs, ours in pairs if theirs.grad is not None]
            # Some gradients are zero but for rounding, such as that of a bias before batch norm.
            floor = 0.01 * max(float(torch.linalg.norm(theirs)) for _, theirs in gradients)
            gaps["gradients"] = max(gap(ours, theirs, floor) for ours, theirs in gradients)
            statistics = (gap(ours, theirs) for theirs, ours in pairs if not theirs.requires_grad)
            gaps["statistics"] = max(statistics, default=0.0)
        optimiser.step()
    our_losses, their_losses = torch.tensor(header["losses"]).double(), torch.stack(losses)
    gaps["loss"] = gap(our_losses[0], their_losses[0])
    gaps["Adam's progress"] = gap(our_losses.diff(), their_losses.diff())

    print(header["preset"], ", ".join(f"{what} {size:.1e}" for what, size in gaps.items()))
    return int(not all(size <= TOLERANCE for size in gaps.values()))


if __name__ == "__main__":
    sys.exit(main())

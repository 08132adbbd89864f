"""Print the multiply-adds of one training step of a workload, with convolutions as direct sums.

usage: python -m peers.operations WORKLOAD

Only convolutions, dense layers and attention count, and of attention only what its class token needs.
"""

import sys

import torch
from torch import Tensor, nn

from peers.torch_networks import Encoder, network
from workloads import ALL


def main() -> None:
    workload = ALL[sys.argv[1]]
    model, total = network(workload), 0

    def count(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        nonlocal total
        if isinstance(module, Encoder):
            _, channels, steps = inputs[0].shape
            # Scores and mixing for four heads; the value, output and two feed-forward matrices for the token.
            forward = 2 * 4 * (steps + 1) * channels + 4 * module.out.weight.numel()
        else:
            assert isinstance(module, nn.Conv1d | nn.Linear)
            forward = output.numel() * module.weight[0].numel()
        # As much again for the gradient of the weights, and for that of the input unless it is the data.
        total += forward * (3 if inputs[0].requires_grad else 2)

    inner = [part for module in model.modules() if isinstance(module, Encoder) for part in module.modules()]
    for module in model.modules():
        if isinstance(module, Encoder) or (isinstance(module, nn.Conv1d | nn.Linear) and module not in inner):
            module.register_forward_hook(count)
    model.eval()(torch.zeros(1, workload.channels, workload.samples))
    print(total * workload.batch)


if __name__ == "__main__":
    main()

"""A checkpoint within one long stretch of training, written between its epochs."""

import time
from pathlib import Path

import torch
from torch import nn

from esa.engine.state import checkpoint, saved_checkpoint
from esa.streams import generator, rng


class Bookmark:
    """The network, the optimiser and the random streams, so that training goes on as if it had never stopped."""

    def __init__(self, path: Path, net: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self.path, self.net, self.optimizer = path, net, optimizer
        self.epochs_done, self.seconds_saved = 0, 0.0
        self._started = time.process_time()
        if saved := saved_checkpoint(path):
            self.epochs_done, self.seconds_saved = saved["epochs"], saved["seconds"]
            net.load_state_dict(saved["net"])
            for weights, moments in zip(net.parameters(), saved["optimizer"], strict=True):
                for name, value in moments.items():
                    # A fused step needs each moment in the memory layout of its weights.
                    like = weights if value.shape == weights.shape else value.to(weights.device)
                    optimizer.state[weights][name] = torch.empty_like(like).copy_(value)
            own, shared, (version, words, gauss) = saved["streams"]
            generator().set_state(own)
            torch.set_rng_state(shared)
            rng().setstate((version, tuple(words), gauss))

    def write(self, epochs_done: int) -> None:
        state = {
            "epochs": epochs_done,
            "seconds": self.seconds_saved + time.process_time() - self._started,
            "net": self.net.state_dict(),
            "optimizer": [self.optimizer.state.get(weights, {}) for weights in self.net.parameters()],
            "streams": [generator().get_state(), torch.get_rng_state(), rng().getstate()],
        }
        checkpoint(state, self.path)

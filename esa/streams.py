"""A run's own random numbers, which no other thread can draw from."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from esa.data.dataset import draw

_own: ContextVar[tuple[torch.Generator, Any]] = ContextVar("streams")
_GLOBAL = torch.default_generator, random


def generator() -> torch.Generator:
    """The stream for torch's `generator` argument. It lives on the CPU, so every device gets the same numbers."""
    return _own.get(_GLOBAL)[0]


def rng() -> random.Random:
    """The stream for single numbers."""
    return _own.get(_GLOBAL)[1]


@contextmanager
def seeded(*parts: object) -> Iterator[None]:
    """Give a block its own streams.

    Dropout takes no generator, and a user's method may pass none. So the process's global generators are seeded
    too, and are put back afterwards.
    """
    seed, global_seed = (int.from_bytes(draw(*each)[:4]) for each in (parts, ("global", *parts)))
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
        for seed_one in (torch.manual_seed, random.seed, np.random.seed):
            seed_one(global_seed)
        token = _own.set((torch.Generator().manual_seed(seed), random.Random(seed)))
        try:
            yield
        finally:
            _own.reset(token)
            random.setstate(python_state)
            np.random.set_state(numpy_state)


_DRAWS = {
    *(torch.rand, torch.randn, torch.randint, torch.randperm, torch.multinomial, torch.normal, torch.bernoulli),
    *(Tensor.uniform_, Tensor.normal_, Tensor.bernoulli_, Tensor.random_),
    *(nn.init.uniform_, nn.init.normal_, nn.init.kaiming_uniform_),
}


class OwnDraws(TorchFunctionMode):
    """Hands the run's generator to code that asks for none, such as a layer's constructor.

    It slows every torch call in its block, so the steps of the loop pass `generator()` themselves.
    """

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in _DRAWS and kwargs.get("generator") is None:
            devices = [each.device for each in (*args, *kwargs.values()) if isinstance(each, Tensor)]
            if torch.device(kwargs.get("device") or next(iter(devices), "cpu")).type == "cpu":
                kwargs = kwargs | {"generator": generator()}
        return function(*args, **kwargs)

"""EWC in the running form EWC++ (Chaudhry et al., 2018), with a reservoir."""

from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.checks import Weight
from esa.data.catalog import ByRecipe
from esa.engine.batches import Batch
from esa.engine.ladders import TENS
from esa.engine.learner import Setup
from esa.engine.loop import Trained
from esa.engine.memory import Reservoir
from esa.engine.network import Network
from esa.engine.settings import LoopSettings

WINDOW = 50
RECENT_SHARE = 0.9


def unit_range(values: Tensor) -> Tensor:
    low, high = values.aminmax()
    return (values - low) / (high - low).clamp_min(1e-30)


def flat(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def per_sample_fisher(net: Network, inputs: Tensor, labels: Tensor, batch: int) -> Tensor:
    """The mean over the samples of the squared gradient of log p(label), for the backbone."""

    def loss(body: dict[str, Tensor], sample: Tensor, label: Tensor) -> Tensor:
        features = torch.func.functional_call(net.body, body, sample[None].float())
        return F.cross_entropy(net.head(features), label[None])

    body = {name: weights.detach() for name, weights in net.eval().body.named_parameters() if weights.requires_grad}
    gradients = torch.func.vmap(torch.func.grad(loss), in_dims=(None, 0, 0))
    total = torch.zeros_like(flat(list(body.values())))
    with torch.no_grad():
        for samples, truth in zip(inputs.split(batch), labels.to(inputs.device).split(batch), strict=True):
            total += flat([each.square().sum(0) for each in gradients(body, samples, truth).values()])
    return total / len(labels)


class EWC(Trained):
    name, title = "ewc", "EWC"
    citation = "Kirkpatrick et al., 2017"
    look = "#999933", "<"
    search = {"penalty": TENS}
    revision = 1

    class Settings(LoopSettings):
        penalty: Weight = 1.0
        """λ in λ Σ F (θ − θ*)²."""
        fisher: Literal["running", "per-sample"] = "running"
        """EWC++ squares batch-mean gradients as it goes; online EWC sums each task's per-sample squares."""

    settings: Settings
    keeps: ClassVar[tuple[str, ...]] = ("fisher",)
    fisher = torch.zeros(())

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        return {"split-mnist": {"penalty": 90, "fisher": "per-sample"}}

    def importance(self) -> Tensor:
        return unit_range(self.fisher) if self.settings.fisher == "running" else self.fisher

    def before_task(self) -> None:
        # The growing head stays out of the penalty. Nothing moves between tasks, so θ* is θ now.
        self.weights: list[Tensor] = [each for each in self.net.body.parameters() if each.requires_grad]
        self.anchor = flat(self.weights)
        self.fisher = self.fisher.to(self.device).expand_as(self.anchor)
        self.pull = 2 * self.settings.penalty * self.importance()
        if self.settings.optimizer == "sgd":  # The others' steps do not grow with the gradient.
            # A pull beyond this would overshoot the anchor in one step, and training would diverge.
            self.pull.clamp_max_(0.5 / self.settings.lr)
        self.squares, self.window = torch.zeros_like(self.anchor), 0
        self._layers = list(
            zip(self.weights, *map(self.by_layer, (self.anchor, self.pull, self.squares)), strict=True)
        )

    def by_layer(self, values: Tensor) -> list[Tensor]:
        """Views of a flat vector, shaped like the weights."""
        pieces = values.split([weights.numel() for weights in self.weights])
        return [piece.view(weights.shape) for piece, weights in zip(pieces, self.weights, strict=True)]

    @torch.no_grad()
    def after_backward(self) -> None:
        # The penalty's gradient is added by hand, so that the Fisher sees the unpenalised one.
        for weights, anchor, pull, squares in self._layers:
            squares.addcmul_(weights.grad, weights.grad)
            weights.grad.addcmul_(pull, weights - anchor)

    def after_step(self, logits: Tensor, batch: Batch) -> None:
        self.window += 1
        if self.window == WINDOW:
            self.close_window()

    def close_window(self) -> None:
        if self.settings.fisher == "running":
            self.fisher = self.fisher.lerp(self.squares / self.window, RECENT_SHARE)
        self.squares.zero_()
        self.window = 0

    def after_task(self) -> None:
        if self.window:
            self.close_window()
        if self.settings.fisher == "per-sample":
            self.fisher = self.fisher + per_sample_fisher(self.net, self.pool.inputs, self.pool.labels, batch=16)

    def remember(self) -> Tensor:
        reservoir = Reservoir(self.settings.memory, self.pool.remembered, int(self.counts[:-1].sum()))
        reservoir.offer(self.pool.task_rows.tolist())
        return reservoir.rows

"""Layers that the networks share."""

from torch import Tensor, nn
from torch.nn import functional as F


class BatchNorm(nn.BatchNorm2d):
    """BatchNorm for vectors or maps. A lone value has no variance, so it takes the running statistics."""

    def _check_input_dim(self, x: Tensor) -> None:
        pass

    def forward(self, x: Tensor) -> Tensor:
        if x.numel() == self.num_features:
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)
        return super().forward(x)


class Pixels(nn.Module):
    """Bytes to (x / 255 − mean) / deviation."""

    def __init__(self, mean: float, deviation: float) -> None:
        super().__init__()
        self.shift, self.scale = 255 * mean, 255 * deviation

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.shift if self.shift else images) / self.scale

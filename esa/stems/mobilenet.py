"""MobileNetV3-large (Howard et al., 2019) as a stem: the mean of every block's map.

It is written out because importing a library of networks takes longer than labelling a hundred images.
"""

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from esa.stems.hub import folder_digest, local_file
from esa.stems.stem import Stem

REVISION = 1
WEIGHTS = "timm/mobilenetv3_large_100.ra_in1k"
SIDE = 224
SIDE_BOTH_WAYS_UP = 128  # For aligned objects, two small views did better on validation than a large one.
GAIN = 3  # Beside our own stem, whose features have a deviation of 1. From 2 to 4 did equally well on validation.
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FIRST_WIDTH, LAST_WIDTH = 16, 960
# For each stage: its kernel's side, its first block's stride and its width. Then each block's inner width and gate.
STAGES = (
    (3, 1, 16, [(16, 0)]),
    (3, 2, 24, [(64, 0), (72, 0)]),
    (5, 2, 40, [(72, 24), (120, 32), (120, 32)]),
    (3, 2, 80, [(240, 0), (200, 0), (184, 0), (184, 0)]),
    (3, 1, 112, [(480, 120), (672, 168)]),
    (5, 2, 160, [(672, 168), (960, 240), (960, 240)]),
)


class _Convolution(nn.Module):
    """With the batch norm after it folded in. `source` and `norm` are their names in timm's file."""

    weight: Tensor
    bias: Tensor

    def __init__(self, source: str, norm: str, inputs: int, outputs: int, side: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.source, self.norm, self.stride = source, norm, stride
        self.groups = outputs if inputs == 1 else 1
        self.register_buffer("weight", torch.zeros(outputs, inputs, side, side, dtype=torch.half))
        self.register_buffer("bias", torch.zeros(outputs))

    def take(self, file: dict[str, Tensor]) -> None:
        weight, bias = file[f"{self.source}.weight"], file.get(f"{self.source}.bias")
        if self.norm:
            parts = (file[f"{self.norm}.{name}"] for name in ("running_mean", "running_var", "weight", "bias"))
            mean, variance, scale, shift = parts
            weight, bias = nn.utils.fuse_conv_bn_weights(weight, bias, mean, variance, 1e-5, scale, shift)
        self.load_state_dict({"weight": weight.detach(), "bias": bias})

    def forward(self, maps: Tensor) -> Tensor:
        padding = self.weight.shape[-1] // 2
        return F.conv2d(maps, self.weight.float(), self.bias, self.stride, padding, groups=self.groups)


class _Gate(nn.Module):
    def __init__(self, name: str, width: int, narrow: int) -> None:
        super().__init__()
        self.reduce = _Convolution(f"{name}.se.conv_reduce", "", width, narrow)
        self.expand = _Convolution(f"{name}.se.conv_expand", "", narrow, width)

    def forward(self, maps: Tensor) -> Tensor:
        return maps.mul_(F.hardsigmoid(self.expand(self.reduce(maps.mean((2, 3), keepdim=True)).relu_())))


class _Residual(nn.Sequential):
    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps).add_(maps)


def _blocks() -> list[nn.Module]:
    blocks: list[nn.Module] = []
    inputs = FIRST_WIDTH
    for stage, (side, stride, outputs, inner) in enumerate(STAGES):
        activation = nn.ReLU(inplace=True) if stage < 3 else nn.Hardswish(inplace=True)
        for index, (width, narrow) in enumerate(inner):
            name = f"blocks.{stage}.{index}"
            norms = (f"{name}.bn{number}" for number in (1, 2, 3))
            layers: list[nn.Module] = []
            layers += [_Convolution(f"{name}.conv_pw", next(norms), inputs, width), activation] if stage else []
            layers += [_Convolution(f"{name}.conv_dw", next(norms), 1, width, side, stride), activation]
            layers += [_Gate(name, width, narrow)] if narrow else []
            layers += [_Convolution(f"{name}.conv_pw{'l' if stage else ''}", next(norms), width, outputs)]
            blocks.append((_Residual if inputs == outputs else nn.Sequential)(*layers))
            inputs, stride = outputs, 1
    last = _Convolution("blocks.6.0.conv", "blocks.6.0.bn1", inputs, LAST_WIDTH)
    return [*blocks, nn.Sequential(last, nn.Hardswish(inplace=True))]


class MobileNetStem(Stem):
    """Its state is the weights themselves, so only `fit` needs their source: a name on the hub, or a folder."""

    width = sum(width * len(inner) for _, _, width, inner in STAGES) + LAST_WIDTH

    def __init__(self, source: str, upend: bool = False) -> None:
        super().__init__()
        self.source, self.upend, self.side = source, upend, SIDE_BOTH_WAYS_UP if upend else SIDE
        self.first = _Convolution("conv_stem", "bn1", 3, FIRST_WIDTH, 3, 2)
        self.blocks = nn.ModuleList(_blocks())

    @property
    def variant(self) -> str:
        weights = folder_digest(self.source) or self.source
        return f"mobilenet {REVISION} {weights} {self.first.bias.device.type} {self.upend}"

    def fit(self, images: Tensor | None = None) -> None:
        try:
            file = load_file(local_file(self.source, "model.safetensors"))
            for each in self.modules():
                if isinstance(each, _Convolution):
                    each.take(file)
        except (FileNotFoundError, SafetensorError, KeyError, RuntimeError):
            raise ValueError(f"{self.source} holds no model.safetensors of the same kind as {WEIGHTS}.") from None

    def forward(self, images: Tensor) -> Tensor:
        # A few images at a time keep their maps in the processor's cache.
        batches = images.split(8 if self.first.bias.device.type == "cpu" else 128)
        return torch.cat([self._features(batch) for batch in batches]).cpu().bfloat16()

    def _features(self, images: Tensor) -> Tensor:
        pixels = images.to(self.first.bias.device).expand(-1, 3, -1, -1) / 255
        if pixels.shape[2:] != (size := (self.side, self.side)):
            pixels = F.interpolate(pixels, size, mode="bicubic", antialias=True).clamp_(0, 1)
        mean, deviation = (pixels.new_tensor(each)[:, None, None] for each in (MEAN, DEVIATION))
        pixels = ((pixels - mean) / deviation).contiguous(memory_format=torch.channels_last)
        return (self._means(pixels) + self._means(pixels.flip(2, 3))) / 2 if self.upend else self._means(pixels)

    def _means(self, pixels: Tensor) -> Tensor:
        maps = F.hardswish(self.first(pixels))
        means = []
        for block in self.blocks:
            means.append((maps := block(maps)).mean((2, 3)))
        return GAIN * torch.cat([F.normalize(each) * each.shape[1] ** 0.5 for each in means], 1)

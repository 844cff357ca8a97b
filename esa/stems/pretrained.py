"""Frozen public weights as a stem, from the Hugging Face hub or a local folder."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from esa.hardware import has_bfloat16, pick_device
from esa.stems.hub import NEEDS_THE_EXTRA, folder_digest, local_folder
from esa.stems.stem import Stem

REVISION = 2
UNCHANGED_SINCE_THE_FIRST = ("facebook/dinov2-small",)


def revision_for(weights: str) -> int:
    return 1 if weights in UNCHANGED_SINCE_THE_FIRST else REVISION


@dataclass(frozen=True)
class _Model:
    network: nn.Module
    processor: Any
    has_pooler: bool
    """Whether its pooled output, if it gives one, comes from trained weights."""
    digest: bytes


@lru_cache(maxsize=1)
def _load(weights: str, content: str | None, device: torch.device, bfloat16: bool) -> _Model:
    try:
        import timm  # noqa: F401 - transformers needs it for timm's models
        import transformers
    except ImportError:
        raise ImportError(NEEDS_THE_EXTRA) from None
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # Its report of missing weights alarms; they are checked below.
    safely: dict[str, Any] = {"trust_remote_code": False}
    attention = "eager" if device.type == "cpu" else None  # The fused kernel is slower there in bfloat16.
    folder = local_folder(weights)
    try:
        network, report = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, attn_implementation=attention, output_loading_info=True, **safely
        )
        processor = transformers.AutoImageProcessor.from_pretrained(folder, **safely)
    except (OSError, ValueError, TypeError) as error:
        raise ValueError(f"The weights {weights!r} are no image model in safetensors form: {error}") from None
    # What the files lack is filled in at random. The features then pass through no pooler.
    missing = set(report["missing_keys"])
    if needed := sorted(name for name in missing if "pooler" not in name and "mask_token" not in name):
        raise ValueError(f"The weights {weights!r} lack parts of their network, such as {needed[0]}.")
    digest = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        if name not in missing:
            digest.update(tensor.float().contiguous().numpy().tobytes())
    network = getattr(network, "vision_model", network)  # CLIP and SigLIP have a second network for text.
    network = network.to(device, torch.bfloat16 if bfloat16 else torch.float32).eval()
    return _Model(network, processor, not any("pooler" in name for name in missing), digest.digest())


def _own_colours(processor: Any) -> Tensor:
    """What the model's processor makes of black, red, green and blue. All other colours follow from those.

    So its scaling, its order of channels and its standardising all apply, in a form that ONNX can take along.
    """
    plain = [Image.new("RGB", (64, 64), colour) for colour in ("black", "red", "lime", "blue")]
    inputs = processor(plain, return_tensors="pt")["pixel_values"].float()
    return inputs[:, :, inputs.shape[2] // 2, inputs.shape[3] // 2]


def _standardised_colours(processor: Any) -> Tensor:
    colours = getattr(processor, "data_config", None) or {"mean": processor.image_mean, "std": processor.image_std}
    return (torch.eye(4)[:, 1:] - torch.tensor(colours["mean"])) / torch.tensor(colours["std"])


def _own_size(network: nn.Module) -> int | None:
    config: Any = network.config
    size = getattr(config, "image_size", None) or (getattr(config, "pretrained_cfg", None) or {}).get("input_size")
    return size[-1] if isinstance(size, list | tuple) else size


def workable_resolution(weights: str, wanted: int) -> int:
    """`wanted`, unless the model works only at its own size."""
    try:
        return PretrainedStem(weights, wanted, pick_device()).resolution
    except _WrongSize as error:
        return PretrainedStem(weights, error.own or wanted, pick_device()).resolution


class _WrongSize(ValueError):
    own: int | None = None


class PretrainedStem(Stem):
    """Its state is only a digest of the weights, which stay where they came from."""

    digest: Tensor

    def __init__(
        self,
        weights: str,
        resolution: int,
        device: torch.device,
        layers: int = 1,
        own_conventions: bool = True,
        gain: int = 1,
    ) -> None:
        super().__init__()
        self.own_conventions, self.gain = own_conventions, gain
        self.weights, self.resolution, self.device, self.layers = weights, resolution, device, layers
        self._content = folder_digest(weights)
        self._by_precision: dict[bool, _Model] = {}  # An export to ONNX needs float32 on any machine.
        self.register_buffer("digest", torch.tensor(list(self._model.digest), dtype=torch.uint8))
        self.colours = (_own_colours if own_conventions else _standardised_colours)(self._model.processor)
        try:
            self.width = self(torch.zeros(1, 3, 8, 8, dtype=torch.uint8)).shape[1]
        except (ValueError, RuntimeError, AssertionError, TypeError, AttributeError) as cause:
            _load.cache_clear()  # Swin keeps the windows of a size that failed.
            own = _own_size(self._model.network)
            advice = (
                f"Its own size is {own}: give the option resolution={own}."
                if own not in (None, resolution)
                else cause
            )
            error = _WrongSize(f"{weights} gives no features at {resolution} pixels. {advice}")
            error.own = own
            raise error from cause

    @property
    def _model(self) -> _Model:
        if (bfloat16 := has_bfloat16(self.device)) not in self._by_precision:
            self._by_precision[bfloat16] = _load(self.weights, self._content, self.device, bfloat16)
        return self._by_precision[bfloat16]

    @property
    def network_bytes(self) -> int:
        """In float32, as networks are published, whatever precision this machine computes in."""
        return 4 * sum(weights.numel() for weights in self._model.network.parameters())

    @property
    def variant(self) -> str:
        model = self._model
        inputs = f"{self.resolution} {self.colours.tolist()} {self.own_conventions}"
        inputs += f" {self.layers} layers" * (self.layers > 1) + f" times {self.gain}" * (self.gain > 1)
        return f"pretrained {REVISION} {model.digest.hex()} {inputs} {self.device.type} {has_bfloat16(self.device)}"

    def fit(self, images: Tensor) -> None:
        """Nothing depends on the images, so every seed and split shares one cache."""

    def load_state_dict(self, state_dict: Any, *_: Any, **__: Any) -> None:
        if state_dict and not state_dict["digest"].equal(self.digest.cpu()):
            raise ValueError(f"{self.weights} no longer holds the weights that this learner began with.")

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([self._features(batch) for batch in images.split(8 if self.device.type == "cpu" else 128)])

    def _features(self, images: Tensor) -> Tensor:
        model, size = self._model, (self.resolution, self.resolution)
        pixels = images.to(self.device).expand(-1, 3, -1, -1) / 255
        pixels = F.interpolate(pixels, size, mode="bicubic", antialias=True).clamp(0, 1)
        black, primaries = self.colours.to(self.device).split([1, 3])
        pixels = torch.einsum("nchw,cd->ndhw", pixels, primaries - black) + black[..., None, None]
        pixels = pixels.to(next(model.network.parameters()))
        asked = {"output_hidden_states": True} if self.layers > 1 else {}
        output = model.network(pixel_values=pixels, **asked, **_unmasked(model.network, pixels))
        states = output.hidden_states if asked else []
        depths = sorted({step * (len(states) - 1) // self.layers for step in range(1, self.layers)})
        *lower, last = map(self._pooled, [*(states[depth] for depth in depths), output.last_hidden_state])
        if (
            self.own_conventions
            and model.has_pooler
            and (own := getattr(output, "pooler_output", None)) is not None
        ):
            last[0] = own.flatten(1).float()
        parts = [part for layer in (*lower, last) for part in layer]
        return (
            torch.cat([F.normalize(part) * (self.gain * part.shape[1] ** 0.5) for part in parts], 1)
            .cpu()
            .bfloat16()
        )

    def _pooled(self, hidden: Tensor) -> list[Tensor]:
        """A convolutional network's mean over a map, or a transformer's first token and the mean of the others."""
        hidden = hidden.float()
        if hidden.ndim == 3:
            return [hidden[:, 0], hidden[:, 1:].mean(1)]
        channels_last = self.own_conventions and hidden.shape[2] != hidden.shape[3]  # The map itself is square.
        return [hidden.mean((1, 2) if channels_last else (2, 3))]


def _unmasked(network: nn.Module, pixels: Tensor) -> dict[str, Tensor]:
    """A masked autoencoder drops and shuffles patches at random, unless it is given their order."""
    config: Any = network.config
    if config.model_type != "vit_mae":
        return {}
    config.mask_ratio = 0.0
    patches = (pixels.shape[-1] // config.patch_size) ** 2
    return {"noise": torch.arange(patches, device=pixels.device).expand(len(pixels), -1)}

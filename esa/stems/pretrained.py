"""Frozen public weights as a stem, from the Hugging Face hub or a local folder."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from esa.hardware import has_bfloat16, pick_device
from esa.stems.stem import Stem

REVISION = 1
MODEL_SUFFIXES = (".safetensors", ".json")


def folder_digest(weights: str) -> str | None:
    """A local model's content, so that replacing its files retires its runs. None for a name on the hub."""
    if not weights or not Path(weights).is_dir():
        return None
    digest = hashlib.sha256()
    for path in sorted(path for path in Path(weights).iterdir() if path.suffix in MODEL_SUFFIXES):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def local_folder(weights: str) -> Path:
    """Where a model's files are, fetched from the hub if need be."""
    if Path(weights).is_dir():
        return Path(weights)
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(weights, allow_patterns=[f"*{suffix}" for suffix in MODEL_SUFFIXES]))


@dataclass(frozen=True)
class _Model:
    network: nn.Module
    mean: Tensor
    deviation: Tensor
    digest: bytes


@lru_cache(maxsize=1)
def _load(weights: str, content: str | None, device: torch.device, bfloat16: bool) -> _Model:
    try:
        import timm  # noqa: F401 - transformers needs it for timm's models
        import transformers
        from huggingface_hub.errors import LocalEntryNotFoundError
    except ImportError:
        raise ImportError(
            'Pretrained weights need an extra. In the checkout, run: pip install ".[pretrained]"'
        ) from None
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # Its report of missing weights alarms; they are checked below.
    safely: dict[str, Any] = {"trust_remote_code": False}
    attention = "eager" if device.type == "cpu" else None  # The fused kernel is slower there in bfloat16.
    try:
        network, report = transformers.AutoModel.from_pretrained(
            weights, use_safetensors=True, attn_implementation=attention, output_loading_info=True, **safely
        )
        processor = transformers.AutoImageProcessor.from_pretrained(weights, **safely)
    except (OSError, ValueError) as error:
        if isinstance(error.__cause__, LocalEntryNotFoundError):
            raise ValueError(
                f"The weights {weights!r} are not on this machine, which is offline or cannot reach the hub."
            ) from None
        raise ValueError(f"The weights {weights!r} are no image model in safetensors form: {error}") from None
    # What the files lack is filled in at random. The features never pass through a pooler.
    missing = set(report["missing_keys"])
    if needed := sorted(name for name in missing if "pooler" not in name and "mask_token" not in name):
        raise ValueError(f"The weights {weights!r} lack parts of their network, such as {needed[0]}.")
    digest = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        if name not in missing:
            digest.update(tensor.float().contiguous().numpy().tobytes())
    network = getattr(network, "vision_model", network)  # CLIP and SigLIP have a second network for text.
    colours = getattr(processor, "data_config", None) or {"mean": processor.image_mean, "std": processor.image_std}
    mean, deviation = (torch.tensor(colours[name], device=device).view(3, 1, 1) for name in ("mean", "std"))
    dtype = torch.bfloat16 if bfloat16 else torch.float32
    return _Model(network.to(device, dtype).eval(), mean, deviation, digest.digest())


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

    def __init__(self, weights: str, resolution: int, device: torch.device, layers: int = 1) -> None:
        super().__init__()
        self.weights, self.resolution, self.device, self.layers = weights, resolution, device, layers
        self._content = folder_digest(weights)
        self._by_precision: dict[bool, _Model] = {}  # An export to ONNX needs float32 on any machine.
        self.register_buffer("digest", torch.tensor(list(self._model.digest), dtype=torch.uint8))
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
        inputs = f"{self.resolution} {model.mean.tolist()} {model.deviation.tolist()}"
        inputs += f" {self.layers} layers" * (self.layers > 1)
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
        pixels = ((pixels - model.mean) / model.deviation).to(next(model.network.parameters()))
        asked = {"output_hidden_states": True} if self.layers > 1 else {}
        output = model.network(pixel_values=pixels, **asked, **_unmasked(model.network, pixels))
        states = output.hidden_states if asked else []
        depths = sorted({step * (len(states) - 1) // self.layers for step in range(1, self.layers)})
        chosen = [*(states[depth] for depth in depths), output.last_hidden_state]
        parts = [part for hidden in chosen for part in _pooled(hidden.float())]
        return torch.cat([F.normalize(part) * part.shape[1] ** 0.5 for part in parts], 1).cpu().bfloat16()


def _pooled(hidden: Tensor) -> list[Tensor]:
    """A convolutional network's mean over a map, or a transformer's class token and mean patch token."""
    return [hidden.mean((2, 3))] if hidden.ndim == 4 else [hidden[:, 0], hidden[:, 1:].mean(1)]


def _unmasked(network: nn.Module, pixels: Tensor) -> dict[str, Tensor]:
    """A masked autoencoder drops and shuffles patches at random, unless it is given their order."""
    config: Any = network.config
    if config.model_type != "vit_mae":
        return {}
    config.mask_ratio = 0.0
    patches = (pixels.shape[-1] // config.patch_size) ** 2
    return {"noise": torch.arange(patches, device=pixels.device).expand(len(pixels), -1)}

"""The base of learners that may see images through a fixed stem."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import torch
from pydantic import BaseModel, Field, field_validator
from torch import Tensor

from esa.checks import PositiveCount, added
from esa.engine.learner import Learner
from esa.stems import patches, pretrained
from esa.stems.cache import CachedStem, features_of, fit_once
from esa.stems.joined import JoinedStem
from esa.stems.leaves import with_detail
from esa.stems.pretrained import PretrainedStem
from esa.stems.stem import Stem


class OwnStemOnly(BaseModel):
    """For the settings of a method that is defined by its stem."""

    @field_validator("weights", check_fields=False)
    @classmethod
    def _no_weights(cls, weights: str) -> str:
        if weights:
            raise ValueError("this method builds its own stem; with pretrained weights, use slda")
        return weights


class Stemmed(Learner):
    class Settings(Learner.Settings):
        weights: str = added("")
        """A pretrained model to use as the stem: its name on the Hugging Face hub, or a folder."""
        resolution: Annotated[int, Field(ge=16, le=1024)] = added(224)
        """The side, in pixels, to which images are resized for that model."""
        layers: PositiveCount = added(1)
        """How many of its layers give features: the last, and others at even steps below it."""
        own_conventions: bool = added(True)
        """Colour and pool as that model's library does. Model files before version 3 did both in one fixed way."""

        def idle(self) -> dict[str, str]:
            if not self.weights:
                return dict.fromkeys(("resolution", "layers", "own_conventions"), "pretrained weights")
            return {}

    settings: Settings
    keeps: ClassVar[tuple[str, ...]] = ("stem",)
    stem: Stem | None = None
    caches_features = True
    distrusts_first_task = False
    """Whether its images may be too few or too blank to fit a stem on, as a user's first month may."""
    joins_stems: ClassVar[bool] = False
    """Whether pretrained weights come beside its own stem. Otherwise they take its place."""
    _caches: Mapping[Stem, CachedStem] = {}
    _fit_seconds_saved = 0.0

    @abstractmethod
    def own_stem(self) -> Stem | None:
        """The unfitted stem to use where there are no pretrained weights."""

    @property
    def pretrained_gain(self) -> int:
        """The factor on the pretrained features, which sets their weight beside those of its own stem."""
        return 1

    @classmethod
    def stem_revision(cls, settings: Any) -> int:
        return pretrained.revision_for(settings.weights) if settings.weights else patches.REVISION

    def start(self, images: Tensor) -> None:
        """Fit the stem, if there is one, to the first task's images."""
        self._create_stem()
        if self.stem is not None:
            self.fit_stem(self.stem, images)

    def fit_stem(self, stem: Stem, images: Tensor) -> None:
        self._fit_seconds_saved += fit_once(stem, self.stem_sample(images))

    def stem_sample(self, images: Tensor) -> Tensor:
        return with_detail(images) if self.distrusts_first_task else images

    def rebuild(self) -> None:
        self._create_stem()

    def _create_stem(self) -> None:
        settings = self.settings
        stem = self.own_stem() if self.joins_stems or not settings.weights else None
        if settings.weights:
            borrowed = PretrainedStem(
                settings.weights,
                settings.resolution,
                self.device,
                settings.layers,
                settings.own_conventions,
                self.pretrained_gain,
            )
            stem = JoinedStem(own=stem, pretrained=borrowed) if stem else borrowed
        self.stem, self._caches = stem and stem.to(self.device), {}

    def encode(self, images: Tensor) -> Tensor:
        """The stem's features, or the images where there is no stem."""
        return images if self.stem is None else self.stem_features(self.stem, images)

    def stem_features(self, stem: Stem, images: Tensor) -> Tensor:
        if not self.caches_features:
            return features_of(stem, images)
        self._caches = {**self._caches, **{new: CachedStem(new) for new in stem.parts if new not in self._caches}}
        parts = [self._caches[part](images) for part in stem.parts]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]

    def kept_bytes(self) -> int:
        """All that it needs to predict, so a pretrained network too, which is no part of its state."""
        parts = self.stem.parts if self.stem else []
        return super().kept_bytes() + sum(part.network_bytes for part in parts if isinstance(part, PretrainedStem))

    def seconds_saved(self) -> float:
        return self._fit_seconds_saved + sum(cache.seconds_saved for cache in self._caches.values())

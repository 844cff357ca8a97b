"""Streaming LDA on the strongest stem that we could build without outside data."""

from pydantic import Field

from esa.checks import PositiveCount, added
from esa.data.catalog import ByRecipe
from esa.engine.learner import Setup
from esa.engine.stemmed import Stemmed
from esa.methods.slda import SLDA
from esa.stems import mobilenet, pretrained, two_layers
from esa.stems.joined import JoinedStem
from esa.stems.stem import Stem
from esa.stems.two_layers import TwoLayerStem


class WideSLDA(SLDA):
    name, title = "slda_wide", "Wide SLDA"
    look = "#117733", "d"
    revision = 1
    joins_stems = True

    class Settings(SLDA.Settings):
        filters: PositiveCount = Field(192, le=384)
        """The first layer's filters. The second has five times as many. Bytes grow with their square."""
        mobilenet: str = added("")
        """MobileNetV3-large's weights, by their name on the Hugging Face hub or their folder, to join the stem."""

        def idle(self) -> dict[str, str]:
            return Stemmed.Settings.idle(self)

    settings: Settings

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        return {"pretrained": {"filters": 48}}  # Its own stem is only the second opinion there.

    @classmethod
    def stem_revision(cls, settings: Settings) -> int:
        raised = pretrained.revision_for(settings.weights) - 1 if settings.weights else 0
        return two_layers.REVISION + raised + (mobilenet.REVISION - 1 if settings.mobilenet else 0)

    @property
    def pretrained_gain(self) -> int:
        return 2 * mobilenet.GAIN if self.settings.mobilenet else 1

    def own_stem(self) -> Stem:
        settings = self.settings
        own = TwoLayerStem(self.image_shape[0], settings.filters, settings.mirror, settings.align_objects)
        if not settings.mobilenet:
            return own
        return JoinedStem(own=own, mobilenet=mobilenet.MobileNetStem(settings.mobilenet, settings.align_objects))

"""Streaming LDA on the strongest stem that we could build without outside data."""

from pydantic import Field

from esa.checks import PositiveCount
from esa.methods.slda import SLDA
from esa.methods.stemmed import OwnStemOnly
from esa.stems.two_layers import TwoLayerStem


class WideSLDA(SLDA):
    class Settings(OwnStemOnly, SLDA.Settings):
        filters: PositiveCount = Field(192, le=384)
        """The first layer's filters. The second has five times as many. Bytes grow with their square."""

    settings: Settings
    revision = 1

    def own_stem(self) -> TwoLayerStem:
        return TwoLayerStem(self.image_shape[0], self.settings.filters, self.settings.mirror)

"""Streaming LDA, cut to the bytes of K images."""

import math

from esa.engine.state import count_bytes
from esa.engine.stemmed import OwnStemOnly
from esa.methods.slda import SLDA
from esa.stems.patches import PatchStem

# The number of classes is not known ahead. This is the fewest images per class in the poster's memories.
IMAGES_PER_CLASS = 20
TASKS = 50


class SmallSLDA(SLDA):
    name, title = "slda_small", "Small SLDA"
    look = "#EE3377", "."
    revision = 1

    class Settings(OwnStemOnly, SLDA.Settings):
        """`filters` is the most that it may take."""

    def own_stem(self) -> PatchStem:
        """The widest stem with which the whole state fits. One filter is the least, whatever K is."""
        settings = self.settings
        budget, classes = settings.memory * math.prod(self.image_shape), settings.memory // IMAGES_PER_CLASS
        for filters in range(settings.filters, 0, -1):
            stem = PatchStem(
                self.image_shape, filters, damped=0, mirror=settings.mirror, upend=settings.align_objects
            )
            floats = math.comb(stem.width + 1, 2) + classes * stem.width
            if count_bytes(stem.state_dict()) + 4 * floats + 8 * classes * TASKS <= budget:
                break
        return stem

"""iCaRL with the loss that its paper gives, which never uses the label of a returning class."""

from typing import Literal

from esa.checks import Weight
from esa.methods.icarl import ICaRL


class PublishedICaRL(ICaRL):
    name, title = "icarl_published", "iCaRL as published"
    citation = "Rebuffi et al., 2017"
    look = "#009E73", "d"
    search = {}
    revision = 1

    class Settings(ICaRL.Settings):
        targets: Literal["softmax", "sigmoid"] = "sigmoid"
        """A binary cross-entropy for each class, whose targets for the old ones come from the teacher."""
        weight_decay: Weight = 1e-5
        """Its authors'. The loss is a mean over the classes, so the usual decay would swamp its gradient."""

        def idle(self) -> dict[str, str]:
            return super().idle() | ({"distillation": 'the targets "softmax"'} if self.targets == "sigmoid" else {})

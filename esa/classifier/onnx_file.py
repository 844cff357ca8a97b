"""A classifier as one ONNX graph: an image of any size goes in, and its label and probabilities come out."""

import json
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from esa.data.aligning import OVERSAMPLING, align
from esa.files import PathLike, atomic
from esa.hardware import without_bfloat16

try:
    import onnx
    import onnxscript  # noqa: F401 - torch's exporter needs it
except ImportError:
    raise ImportError('Exporting needs an extra. In the checkout, run: pip install ".[onnx]"') from None

OPSET = 20
# As Pillow resizes: the width and then the height, each rounded to bytes.
_RESIZE = """
    kept{n} = Shape <end={axis}> (r{m})
    sizes{n} = Concat <axis=0> (kept{n}, {sides})
    s{n} = Resize <mode="cubic", cubic_coeff_a=-0.5, antialias=1, exclude_outside=1> (r{m}, , , sizes{n})
    c{n} = Clip(s{n}, black, white)
    r{n} = Round(c{n})
"""
_BEFORE = """
<ir_version: {ir}, opset_import: ["" : {opset}]>
before (uint8[height, width, 3] image) => (uint8[1, 3, {side}, {side}] resized, float[1] ratio)
<int64[1] side = {{{side}}}, int64[1] first = {{0}}, float black = {{0}}, float white = {{255}}> {{
    planes = Transpose <perm=[2, 0, 1]> (image)
    batch = Unsqueeze(planes, first)
    r0 = Cast <to=1> (batch)
    {resize}
    resized = Cast <to=2> (r2)
    shape = Shape <end=2> (image)
    lengths = Cast <to=1> (shape)
    tall, wide = Split <num_outputs=2> (lengths)
    ratio = Div(wide, tall)
}}
"""


class _Graph(nn.Module):
    def __init__(self, probabilities: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.probabilities = probabilities

    def forward(self, pixels: Tensor, aspect: Tensor | None = None) -> Tensor:
        return self.probabilities(pixels if aspect is None else align(pixels[0], aspect)[None])[0].float()


def write(
    path: PathLike,
    probabilities: Callable[[Tensor], Tensor],
    side: int,
    classes: Sequence[str],
    aligned: bool = False,
) -> None:
    side *= OVERSAMPLING if aligned else 1
    links = {"resized": "pixels"} | ({"ratio": "aspect"} if aligned else {})
    example = (torch.zeros(1, 3, side, side, dtype=torch.uint8), torch.ones(1))[: len(links)]
    graph = _Graph(probabilities).eval()
    with without_bfloat16(), torch.no_grad(), warnings.catch_warnings(action="ignore"):
        graph(*example)  # Whatever a learner computes or loads on first use must not be traced.
        names: dict[str, Any] = {"input_names": list(links.values()), "output_names": ["probabilities"]}
        program = torch.onnx.export(graph, example, opset_version=OPSET, verbose=False, **names)
    assert program
    network = program.model_proto
    resize = "".join(_RESIZE.format(m=n - 1, n=n, axis=4 - n, sides=", ".join(["side"] * n)) for n in (1, 2))
    before = onnx.parser.parse_model(_BEFORE.format(ir=network.ir_version, opset=OPSET, side=side, resize=resize))
    model = onnx.compose.merge_models(before, network, list(links.items()), outputs=["probabilities"])
    _add_label(model.graph, classes)
    onnx.helper.set_model_props(model, {"classes": json.dumps(list(classes))})
    with atomic(path) as scratch:
        scratch.write_bytes(model.SerializeToString())


def _add_label(graph: onnx.GraphProto, classes: Sequence[str]) -> None:
    helper, text = onnx.helper, onnx.TensorProto.STRING
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(classes, object), "classes"))
    graph.node.append(helper.make_node("ArgMax", ["probabilities"], ["best"], keepdims=0))
    graph.node.append(helper.make_node("Gather", ["classes", "best"], ["label"]))
    graph.output.insert(0, helper.make_tensor_value_info("label", text, []))

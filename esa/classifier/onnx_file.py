"""A classifier as one ONNX graph: an image of any size goes in, and its label and probabilities come out."""

import io
import json
import logging
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from esa.checks import root_cause
from esa.classifier.reading import Reading
from esa.hardware import without_bfloat16
from esa.images.aligning import OVERSAMPLING, align

try:
    import onnx
    import onnxscript  # noqa: F401 - torch's exporter needs it
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass
except ImportError:
    raise ImportError('Exporting needs an extra. In the checkout, run: pip install ".[onnx]"') from None

OPSET = 20
MOST_BYTES = 2**31 - 1
# As `Rules.squeezed` resizes: one side after the other, each rounded to bytes. A tall image's height comes first.
_RESIZE = """
    sizes{n} = Concat <axis=0> (leading, {sides})
    s{n} = Resize <mode="cubic", cubic_coeff_a=-0.5, antialias=1, exclude_outside=1> (r{m}, , , sizes{n})
    c{n} = Clip(s{n}, black, white)
    r{n} = Round(c{n})
"""
_BEFORE = """
<ir_version: {ir}, opset_import: ["" : {opset}]>
before (uint8[height, width, 3] image) => (uint8[1, 3, {side}, {side}] resized, float[1] ratio)
<int64[1] side = {{{side}}}, int64[1] zero = {{0}}, int64[2] leading = {{1, 3}},
 float black = {{0}}, float white = {{255}}> {{
    planes = Transpose <perm=[2, 0, 1]> (image)
    batch = Unsqueeze(planes, zero)
    r0 = Cast <to=1> (batch)
    shape = Shape <end=2> (image)
    rows, columns = Split <num_outputs=2> (shape)
    extra_rows = Sub(rows, side)
    extra_columns = Sub(columns, side)
    twice = Add(extra_columns, extra_columns)
    bar = Max(twice, zero)
    height_first = Greater(extra_rows, bar)
    halfway_rows = Where(height_first, side, rows)
    halfway_columns = Where(height_first, columns, side)
    {resize}
    resized = Cast <to=2> (r2)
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


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"The model's weights take {size / 2**30:.1f} GiB, and one ONNX file holds 2 GiB at most.")


def graph_of(probabilities: Callable[[Tensor], Tensor], reading: Reading, classes: Sequence[str]) -> bytes:
    side = reading.side * (OVERSAMPLING if reading.aligned else 1)
    links = {"resized": "pixels"} | ({"ratio": "aspect"} if reading.aligned else {})
    example = (torch.zeros(1, 3, side, side, dtype=torch.uint8), torch.ones(1))[: len(links)]
    network = _traced(_Graph(probabilities).eval(), example, list(links.values()))
    steps = enumerate(("halfway_rows, halfway_columns", "side, side"), 1)
    resize = "".join(_RESIZE.format(m=n - 1, n=n, sides=sides) for n, sides in steps)
    before = onnx.parser.parse_model(_BEFORE.format(ir=network.ir_version, opset=OPSET, side=side, resize=resize))
    model = onnx.compose.merge_models(before, network, list(links.items()), outputs=["probabilities"])
    _add_label(model.graph, classes)
    about = {"classes": list(classes), "reading": asdict(reading)}
    onnx.helper.set_model_props(model, {name: json.dumps(value) for name, value in about.items()})
    return model.SerializeToString()


def _traced(graph: nn.Module, example: tuple[Tensor, ...], inputs: list[str]) -> onnx.ModelProto:
    names: dict[str, Any] = {"input_names": inputs, "output_names": ["probabilities"]}
    with without_bfloat16(), torch.no_grad(), warnings.catch_warnings(action="ignore"):
        graph(*example)  # Whatever a learner computes or loads on first use must not be traced.
        logging.disable()  # The exporter's account of a failure takes hundreds of lines.
        try:
            with redirect_stderr(io.StringIO()):
                program = torch.onnx.export(graph, example, opset_version=OPSET, verbose=False, **names)
        except torch.onnx.OnnxExporterError as error:
            raise ValueError(f"This model cannot be written as ONNX: {root_cause(error).splitlines()[0]}") from None
        finally:
            logging.disable(logging.NOTSET)
    assert program
    check_size(
        sum(each.const_value.nbytes for each in program.model.graph.initializers.values() if each.const_value)
    )
    ClearMetadataAndDocStringPass()(program.model)  # Each node names the file and line that it came from.
    return program.model_proto


def _add_label(graph: onnx.GraphProto, classes: Sequence[str]) -> None:
    helper, text = onnx.helper, onnx.TensorProto.STRING
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(classes, object), "classes"))
    graph.node.append(helper.make_node("ArgMax", ["probabilities"], ["best"], keepdims=0))
    graph.node.append(helper.make_node("Gather", ["classes", "best"], ["label"]))
    graph.output.insert(0, helper.make_tensor_value_info("label", text, []))

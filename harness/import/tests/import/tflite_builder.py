"""Builds small .tflite files with LiteRT's own schema classes."""

from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from litert import Array

RANDOM = np.random.default_rng(1)


@dataclass
class Tensor:
    """A constant, an input with its test values, or (without values) a result."""

    dtype: str
    values: Array | None = None
    constant: bool = False
    scales: list[float] = field(default_factory=list)
    zero: int = 0
    axis: int = 0
    signature: list[int] | None = None
    declared: list[int] | None = None

    def data(self) -> bytes:
        assert self.values is not None
        if self.dtype != "int4":
            return self.values.tobytes()
        nibbles = np.append(self.values.ravel(), [0] * (self.values.size % 2)).astype(np.uint8) & 15
        return bytes((nibbles[0::2] | nibbles[1::2] << 4).tobytes())


@dataclass
class Operator:
    kind: str
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: Any = None


def options(name: str, **fields: Any) -> Any:
    table = getattr(schema, f"{name}OptionsT")()
    for key, value in fields.items():
        assert hasattr(table, key), key
        setattr(table, key, value)
    return table


def result(dtype: str, scale: float = 0.05, zero: int = 3) -> Tensor:
    """A tensor without values, quantized if it has 8 bits. `zero` counts from the middle of the range."""
    if dtype not in ("uint8", "int8"):
        return Tensor(dtype)
    return Tensor(dtype, scales=[scale], zero=zero + (128 if dtype == "uint8" else 0))


def given(dtype: str, shape: list[int], scale: float = 0.05, zero: int = 3, constant: bool = False) -> Tensor:
    """A tensor of random values."""
    tensor = result(dtype, scale, zero)
    low, high = {"uint8": (0, 256), "int8": (-127, 128), "int4": (-7, 8)}.get(dtype, (-500, 500))
    values = RANDOM.normal(0, 2, shape) if "float" in dtype else RANDOM.integers(low, high, shape)
    tensor.values, tensor.constant = np.asarray(values).astype("int8" if dtype == "int4" else dtype), constant
    return tensor


def ints(values: Any, dtype: str = "int32") -> Tensor:
    return Tensor(dtype, np.array(values, dtype), constant=True)


def ports(operators: list[Operator]) -> tuple[list[Tensor], list[Tensor]]:
    """The tensors that are fed, and the results that no operator reads."""
    read = {id(tensor): tensor for operator in operators for tensor in operator.inputs if tensor}
    inputs = [tensor for tensor in read.values() if tensor.values is not None and not tensor.constant]
    return inputs, [tensor for operator in operators for tensor in operator.outputs if id(tensor) not in read]


def encode_tensor(tensor: Tensor, name: str, model: Any) -> Any:
    table = schema.TensorT()
    table.name, table.type = name, getattr(schema.TensorType, tensor.dtype.upper())
    table.shape = (tensor.declared or []) if tensor.values is None else list(tensor.values.shape)
    table.shapeSignature = tensor.signature
    if tensor.scales:
        table.quantization = schema.QuantizationParametersT()
        table.quantization.scale, table.quantization.zeroPoint = tensor.scales, [tensor.zero] * len(tensor.scales)
        table.quantization.quantizedDimension = tensor.axis
    if tensor.constant:
        table.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = np.frombuffer(tensor.data(), np.uint8)
    return table


def encode_subgraph(operators: list[Operator], model: Any) -> Any:
    subgraph = schema.SubGraphT()
    subgraph.tensors, subgraph.operators = [], []
    known: dict[int, int] = {}

    def indices(tensors: list[Tensor | None] | list[Tensor]) -> list[int]:
        for tensor in tensors:
            if tensor and id(tensor) not in known:
                known[id(tensor)] = len(known)
                subgraph.tensors.append(encode_tensor(tensor, f"t{len(subgraph.tensors)}", model))
        return [known[id(tensor)] if tensor else -1 for tensor in tensors]

    for operator in operators:
        code, table = schema.OperatorCodeT(), schema.OperatorT()
        kind, _, code.customCode = operator.kind.partition(" ")
        code.builtinCode = getattr(schema.BuiltinOperator, kind)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if kind == "BROADCAST_TO" else 1  # LiteRT has no first version of it.
        table.opcodeIndex = len(model.operatorCodes)
        table.inputs, table.outputs = indices(operator.inputs), indices(operator.outputs)
        if operator.options:
            table.builtinOptions = operator.options
            table.builtinOptionsType = getattr(schema.BuiltinOptions, type(operator.options).__name__[:-1])
        model.operatorCodes.append(code)
        subgraph.operators.append(table)
    subgraph.inputs, subgraph.outputs = map(indices, ports(operators))
    return subgraph


def model_of(*subgraphs: list[Operator]) -> Any:
    model = schema.ModelT()
    model.version, model.buffers, model.operatorCodes = 3, [schema.BufferT()], []
    model.subgraphs = [encode_subgraph(operators, model) for operators in subgraphs]
    return model


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def pack_with_trailing_data(model: Any) -> bytes:
    """Stores the buffers after the FlatBuffer, as files over 2 GiB and ai-edge-torch's do."""
    start, tail = 1 << 14, b""
    for buffer in model.buffers[1:]:
        data, buffer.data = buffer.data.tobytes(), None
        buffer.offset, buffer.size = start + len(tail), len(data)
        tail += data + bytes(-len(data) % 16)
    return pack(model).ljust(start, b"\0") + tail

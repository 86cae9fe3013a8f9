"""Read and Write, as a PLC uses them at every scan. asyncua's general codec is slow for so regular a job."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import (
    Primitives,
    nodeid_from_binary,
    nodeid_to_binary,
    struct_from_binary,
    struct_to_binary,
    variant_to_binary,
)

from drivers.opcua.headers import EncodedBytes, PlainRequestHeader, PlainResponseHeader, take_good_response

_HAS_VALUE, _HAS_STATUS = 1, 2
# What may follow a value and its status: two times of 8 bytes, and their picoseconds of 2.
_TIME_BYTES = [8 * (mask & 0b1100).bit_count() + 2 * (mask & 0b110000).bit_count() for mask in range(256)]
_READ, _READ_RESPONSE, _WRITE, _WRITE_RESPONSE = (
    EncodedBytes(nodeid_to_binary(kind().TypeId))
    for kind in (ua.ReadRequest, ua.ReadResponse, ua.WriteRequest, ua.WriteResponse)
)
_UINT32 = struct.Struct("<I")
_STRING_ID, _NUMERIC_ID_BYTES, _LONGEST_KEPT_ID_BYTES = b"\3", {b"\0": 2, b"\1": 4, b"\2": 7}, 256
_WHOLE_VALUE = struct.pack("<Ii", ua.AttributeIds.Value, -1)
"""The attribute, and no index range."""
# By the built-in type's number, from Boolean to Double.
_SCALARS = {
    number: (ua.VariantType(number), struct.Struct(f"<{code}"))
    for number, code in enumerate("?bBhHiIqQfd", start=1)
}
_SCALAR_WRITES = {_WHOLE_VALUE + bytes((_HAS_VALUE, number)): scalar for number, scalar in _SCALARS.items()}
_SCALAR_WRITE_BYTES = len(_WHOLE_VALUE) + 2


@dataclass
class Request:
    TypeId: EncodedBytes
    RequestHeader: PlainRequestHeader
    Parameters: EncodedBytes


@dataclass
class Response:
    TypeId: EncodedBytes
    ResponseHeader: PlainResponseHeader
    Results: EncodedBytes


class Reading(NamedTuple):
    status: int
    type: ua.VariantType
    is_array: bool
    value: Any


def encode_read(nodes: Sequence[ua.NodeId], attribute: ua.AttributeIds) -> Request:
    items = [ua.ReadValueId(node, attribute) for node in nodes]
    parameters = ua.ReadParameters(TimestampsToReturn=ua.TimestampsToReturn.Neither, NodesToRead=items)
    return Request(_READ, PlainRequestHeader(), EncodedBytes(struct_to_binary(parameters)))


def encode_write(items: Sequence[tuple[ua.NodeId, ua.Variant]]) -> Request:
    """With no status and no timestamp: PLCs refuse a write that has either."""
    body = b"".join(_write_target(node) + _bare_value(variant) for node, variant in items)
    return Request(_WRITE, PlainRequestHeader(), EncodedBytes(_UINT32.pack(len(items)) + body))


@lru_cache(maxsize=4096)
def _write_target(node: ua.NodeId) -> bytes:
    return bytes(nodeid_to_binary(node)) + _WHOLE_VALUE


def _bare_value(variant: ua.Variant) -> bytes:
    number = variant.VariantType.value
    if number in _SCALARS and not variant.is_array:
        return bytes((_HAS_VALUE, number)) + _SCALARS[number][1].pack(variant.Value)
    return bytes((_HAS_VALUE, *variant_to_binary(variant)))


def decode_write(body: bytes) -> ua.WriteParameters:
    rest, items = Buffer(body), []
    for _ in range(Primitives.Int32.unpack(rest)):
        if sizes := _bare_number_sizes(body, len(body) - len(rest)):
            items.append(_bare_number_item(rest.read(sizes[0]), rest.read(sizes[1])))
        else:
            items.append(struct_from_binary(ua.WriteValue, rest))
    return ua.WriteParameters(items)


def _bare_number_sizes(body: bytes, at: int) -> tuple[int, int] | None:
    """Of its node's id and of the rest, if the item there writes one number with no status or time."""
    form, name_bytes = body[at : at + 1], int.from_bytes(body[at + 3 : at + 7], "little")
    id_bytes = 7 + name_bytes if form == _STRING_ID else _NUMERIC_ID_BYTES.get(form)
    if id_bytes is None or id_bytes > _LONGEST_KEPT_ID_BYTES:
        return None
    scalar = _SCALAR_WRITES.get(body[at + id_bytes : at + id_bytes + _SCALAR_WRITE_BYTES])
    return (id_bytes, _SCALAR_WRITE_BYTES + scalar[1].size) if scalar else None


@lru_cache(maxsize=256)
def _bare_number_item(node: bytes, rest: bytes) -> ua.WriteValue:
    """A PLC repeats most of its last write."""
    kind, layout = _SCALAR_WRITES[rest[:_SCALAR_WRITE_BYTES]]
    value = ua.Variant(layout.unpack_from(rest, _SCALAR_WRITE_BYTES)[0], kind, is_array=False)
    return ua.WriteValue(_decode_node_id(node), ua.AttributeIds.Value, None, ua.DataValue(value))


@lru_cache(maxsize=4096)
def _decode_node_id(node: bytes) -> ua.NodeId:
    return nodeid_from_binary(Buffer(node))


def encode_read_response(values: Sequence[ua.DataValue], with_times: bool) -> Response:
    parts = []
    for data in values:
        if with_times:
            parts.append(struct_to_binary(data))
        elif data.StatusCode and data.StatusCode.value:
            parts.append(struct_to_binary(ua.DataValue(data.Value, data.StatusCode)))
        else:
            parts.append(_bare_value(data.Value))
    return _response(_READ_RESPONSE, parts)


def encode_write_response(statuses: Sequence[ua.StatusCode]) -> Response:
    return _response(_WRITE_RESPONSE, [_UINT32.pack(status.value) for status in statuses])


def _response(kind: EncodedBytes, results: list[bytes]) -> Response:
    count, no_diagnostics = _UINT32.pack(len(results)), _UINT32.pack(0)
    return Response(kind, PlainResponseHeader(), EncodedBytes(b"".join([count, *results, no_diagnostics])))


def decode_write_response(response: Buffer) -> list[int]:
    return [Primitives.UInt32.unpack(response) for _ in range(_result_count(response))]


def _result_count(response: Buffer) -> int:
    take_good_response(response)
    return int(Primitives.Int32.unpack(response))


def decode_read_response(response: Buffer) -> Iterator[Reading]:
    count = _result_count(response)
    data, at = response.read(len(response)), 0
    for _ in range(count):
        mask, status = data[at], 0
        if mask & _HAS_VALUE and (scalar := _SCALARS.get(data[at + 1])):
            kind, layout = scalar
            (value,) = layout.unpack_from(data, at + 2)
            at += 2 + layout.size
            if mask & _HAS_STATUS:
                (status,) = _UINT32.unpack_from(data, at)
                at += _UINT32.size
            at += _TIME_BYTES[mask]
            yield Reading(status, kind, False, value)
        else:
            rest = Buffer(data, at)
            general = struct_from_binary(ua.DataValue, rest)
            at = len(data) - len(rest)
            status = general.StatusCode.value if general.StatusCode else 0
            yield Reading(
                status, general.Value.VariantType, bool(general.Value.is_array), general.Value.Value
            )

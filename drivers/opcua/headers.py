"""The headers of plain requests and responses, on which asyncua spends a third of a short exchange."""

import struct
import time
from dataclasses import dataclass
from functools import lru_cache

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import Primitives, nodeid_from_binary, nodeid_to_binary, struct_from_binary

TOKEN_BYTES = 32
"""The length of the tokens that our own server gives its sessions."""

_UNIX_EPOCH_TICKS = 116_444_736_000_000_000
_NULL, _NOTHING_MORE = -1, bytes(3)
_FOUR_BYTE_ID, _BYTE_STRING_ID = b"\x01\x00", 5
# Time, handle, diagnostics wanted, audit entry, time-out.
_REQUEST_AFTER_TOKEN = struct.Struct("<qIIiI3s")
_TYPE_AND_TOKEN = struct.Struct(f"<2sHB2xi{TOKEN_BYTES}x")
# Time, handle, status, diagnostics, strings.
_RESPONSE = struct.Struct("<qIIBi3s")


@dataclass
class PlainRequestHeader:
    """With asyncua's names, since it fills them in."""

    RequestHandle: int = 0
    TimeoutHint: int = 0
    AuthenticationToken: ua.NodeId | None = None

    def pack(self) -> bytes:
        rest = _now_ticks(), self.RequestHandle, 0, _NULL, self.TimeoutHint, _NOTHING_MORE
        return bytes(_encoded_token(self.AuthenticationToken)) + _REQUEST_AFTER_TOKEN.pack(*rest)


@dataclass
class PlainResponseHeader:
    RequestHandle: int = 0

    def pack(self) -> bytes:
        return _RESPONSE.pack(_now_ticks(), self.RequestHandle, 0, 0, 0, _NOTHING_MORE)


class EncodedBytes(bytes):
    pack = staticmethod(bytes)


# asyncua finds a field's encoder by the name of its type.
for _kind in (PlainRequestHeader, PlainResponseHeader, EncodedBytes):
    setattr(Primitives, _kind.__name__, _kind)


def take_plain_request(message: Buffer) -> tuple[ua.NodeId, PlainRequestHeader] | None:
    """Its type and header. Of any other kind of message, nothing is taken."""
    size = _TYPE_AND_TOKEN.size + _REQUEST_AFTER_TOKEN.size
    if len(message) < size:
        return None
    start = message.copy().read(size)
    type_form, service, token_form, token_bytes = _TYPE_AND_TOKEN.unpack_from(start)
    _, handle, _, audit_bytes, _, more = _REQUEST_AFTER_TOKEN.unpack_from(start, _TYPE_AND_TOKEN.size)
    is_ours = (type_form, token_form, token_bytes) == (_FOUR_BYTE_ID, _BYTE_STRING_ID, TOKEN_BYTES)
    if not is_ours or audit_bytes not in (_NULL, 0) or more != _NOTHING_MORE:
        return None
    message.skip(size)
    return _type_id(service), PlainRequestHeader(handle)


def take_good_response(message: Buffer) -> None:
    """Take a response's type and header. Raises if it tells of a fault."""
    size = 4 + _RESPONSE.size
    if len(message) >= size and (start := message.copy().read(size)).startswith(_FOUR_BYTE_ID):
        _, _, status, diagnostics, strings, more = _RESPONSE.unpack_from(start, 4)
        if not (status or diagnostics) and strings in (_NULL, 0) and more == _NOTHING_MORE:
            message.skip(size)
            return
    nodeid_from_binary(message)
    struct_from_binary(ua.ResponseHeader, message).ServiceResult.check()


def _now_ticks() -> int:
    return time.time_ns() // 100 + _UNIX_EPOCH_TICKS


_encoded_token = lru_cache(maxsize=64)(nodeid_to_binary)
_type_id = lru_cache(maxsize=64)(ua.NodeId)

"""A short cut through asyncua's secure channel for unsecured messages that fit in one chunk."""

import struct
from typing import Any

from asyncua import ua
from asyncua.common.connection import SecureConnection
from asyncua.common.utils import Buffer
from asyncua.crypto.security_policies import SecurityPolicyNone

_HEADER = struct.Struct("<4sII")
_TOKEN_SEQUENCE_REQUEST = struct.Struct("<III")
_LAST_SEQUENCE_NUMBER = 2**32 - 1


class _Message(ua.Message):  # type: ignore[misc]
    def __init__(self, sequence: ua.SequenceHeader, body: bytes) -> None:
        self._sequence, self._body = sequence, body

    def request_id(self) -> int:
        return int(self._sequence.RequestId)

    def SequenceHeader(self) -> ua.SequenceHeader:  # noqa: N802
        return self._sequence

    def body(self) -> Buffer:
        return Buffer(self._body)


class QuickChannel(SecureConnection):  # type: ignore[misc]
    """Whatever is secured, long or out of the ordinary is left to asyncua."""

    def message_to_binary(
        self, message: bytes, message_type: Any = ua.MessageType.SecureMessage, request_id: int = 0
    ) -> bytes:
        size = _HEADER.size + _TOKEN_SEQUENCE_REQUEST.size + len(message)
        if not self._is_plain(message_type, size) or self._sequence_number >= _LAST_SEQUENCE_NUMBER:
            return bytes(super().message_to_binary(message, message_type, request_id))
        self._sequence_number += 1
        token = self.security_token
        numbers = _TOKEN_SEQUENCE_REQUEST.pack(token.TokenId, self._sequence_number, request_id)
        return _HEADER.pack(b"MSGF", size, token.ChannelId) + numbers + message

    def receive_from_header_and_body(self, header: ua.Header, body: Buffer) -> Any:
        is_whole = header.ChunkType == ua.ChunkType.Single and not self._incoming_parts
        is_plain = self._is_plain(header.MessageType, header.packet_size)
        if is_whole and is_plain and header.body_size >= _TOKEN_SEQUENCE_REQUEST.size:
            chunk, token = body.copy().read(header.body_size), self.security_token
            token_id, number, request_id = _TOKEN_SEQUENCE_REQUEST.unpack_from(chunk)
            expected = token.ChannelId, token.TokenId, self._peer_sequence_number
            if (header.ChannelId, token_id, number - 1) == expected:
                self._peer_sequence_number: int = number
                body.skip(header.body_size)
                return _Message(ua.SequenceHeader(number, request_id), chunk[_TOKEN_SEQUENCE_REQUEST.size :])
        return super().receive_from_header_and_body(header, body)

    def _is_plain(self, message_type: Any, size: int) -> bool:
        return (
            message_type == ua.MessageType.SecureMessage
            and size <= min(self._limits.max_send_buffer, self._limits.max_recv_buffer)
            and isinstance(self.security_policy, SecurityPolicyNone)
        )

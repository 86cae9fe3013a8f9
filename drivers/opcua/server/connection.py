"""One client's connection.

Left alone, asyncua opens sessions on an unencrypted channel that no endpoint offers, looks only at the
certificate that a client chooses to name, buffers frames of any size, and answers a broken one with silence.
"""

import asyncio
import struct
import time
from functools import lru_cache
from typing import Any

from asyncua import ua
from asyncua.common.connection import TransportLimits
from asyncua.common.utils import Buffer, NotEnoughData, ServiceError
from asyncua.crypto.security_policies import SecurityPolicyNone
from asyncua.server.binary_server_asyncio import OPCUAProtocol
from asyncua.server.internal_server import InternalServer
from asyncua.server.uaprocessor import UaProcessor
from asyncua.ua.ua_binary import struct_from_binary, uatcp_to_binary

from drivers.opcua.channel import QuickChannel
from drivers.opcua.codec import Response, decode_write, encode_read_response, encode_write_response
from drivers.opcua.headers import take_plain_request
from drivers.opcua.pki import CertificateError
from drivers.opcua.server.access import Access

_HEADER = struct.Struct("<3scI")
_SHORTEST_FRAME = 16
_LIMITS = TransportLimits(max_chunk_count=17, max_message_size=2**20)
_MAX_NODES_PER_READ = 10_000
_READ = ua.ObjectIds.ReadRequest_Encoding_DefaultBinary
_WRITE = ua.ObjectIds.WriteRequest_Encoding_DefaultBinary
_DISCOVERY = {
    ua.ObjectIds.GetEndpointsRequest_Encoding_DefaultBinary,
    ua.ObjectIds.FindServersRequest_Encoding_DefaultBinary,
}
_REGISTRATION = {
    ua.ObjectIds.RegisterServerRequest_Encoding_DefaultBinary,
    ua.ObjectIds.RegisterServer2Request_Encoding_DefaultBinary,
}


def _decode_read(body: bytes) -> ua.ReadParameters:
    request: ua.ReadParameters = struct_from_binary(ua.ReadParameters, Buffer(body))
    if len(request.NodesToRead or ()) > _MAX_NODES_PER_READ:
        raise ServiceError(ua.StatusCodes.BadTooManyOperations)
    return request


class _Processor(UaProcessor):
    def __init__(self, iserver: InternalServer, transport: asyncio.BaseTransport, access: Access) -> None:
        super().__init__(iserver, transport, _LIMITS)
        self._connection = QuickChannel(SecurityPolicyNone(), self._limits)
        self._access = access
        self._trusted = False
        # A PLC sends the same few requests at every scan.
        self._decode_read = lru_cache(maxsize=4)(_decode_read)

    def open_secure_channel(self, algohdr: Any, seqhdr: Any, body: Any) -> None:
        certificate = self._connection.security_policy.peer_certificate
        if self._access.encryption and certificate:
            try:
                self._access.encryption.pki.check_peer(certificate)
            except (CertificateError, OSError) as error:
                self._access.on_refusal(str(error))
                raise ServiceError(ua.StatusCodes.BadSecurityChecksFailed) from None
        super().open_secure_channel(algohdr, seqhdr, body)
        encrypted = self._connection.security_policy.Mode == ua.MessageSecurityMode.SignAndEncrypt
        self._trusted = encrypted and bool(certificate)

    async def process_message(self, seqhdr: Any, body: Buffer) -> Any:
        rest = body.copy()
        service, header = take_plain_request(rest) or (ua.NodeId(), None)
        if header is None or service.Identifier not in (_READ, _WRITE) or not self._is_activated:
            return await super().process_message(seqhdr, body)
        try:
            return await self._process_message(service, header, seqhdr, rest)
        except Exception as error:  # As asyncua does.
            code = (
                error.code
                if isinstance(error, ServiceError | ua.UaStatusCodeError)
                else ua.StatusCodes.BadInternalError
            )
            fault = ua.ServiceFault(ResponseHeader=ua.ResponseHeader(ServiceResult=ua.StatusCode(code)))
            self.send_response(header.RequestHandle, seqhdr, fault)
            return True

    @property
    def _is_activated(self) -> bool:
        return bool(self.session and self.session.is_activated())

    async def _process_message(self, typeid: ua.NodeId, requesthdr: Any, seqhdr: Any, body: Any) -> Any:
        service = typeid.Identifier
        if not self._connection.is_open():
            raise ServiceError(ua.StatusCodes.BadSecureChannelIdInvalid)
        if service in _REGISTRATION:
            raise ServiceError(ua.StatusCodes.BadServiceUnsupported)
        if not (self._trusted or self._access.allow_unencrypted or service in _DISCOVERY):
            self._access.on_refusal("a client asked for a session without encryption")
            raise ServiceError(ua.StatusCodes.BadSecurityPolicyRejected)
        if service == ua.ObjectIds.CreateSessionRequest_Encoding_DefaultBinary and self.session:
            # asyncua keeps one session a connection, and would forget the earlier one without closing it.
            await self.session.close_session()
            await self.close()
        try:
            # asyncua reaches these two only after a long search.
            if service in (_READ, _WRITE) and self._is_activated:
                self.session.touch()
                self.session_last_activity = time.monotonic()
                response = await (self._read(body) if service == _READ else self._write(body))
                self.send_response(requesthdr.RequestHandle, seqhdr, response)
                return True
            return await super()._process_message(typeid, requesthdr, seqhdr, body)
        except (NotEnoughData, struct.error):
            raise ServiceError(ua.StatusCodes.BadDecodingError) from None

    async def _write(self, body: Buffer) -> Response:
        request = decode_write(body.read(len(body)))
        return encode_write_response(await self.iserver.attribute_service.write(request, self.session.user))

    async def _read(self, body: Buffer) -> Response:
        request = self._decode_read(body.read(len(body)))
        if not request.NodesToRead:
            raise ServiceError(ua.StatusCodes.BadNothingToDo)
        if self.iserver.before_read:
            await self.iserver.before_read()
        values = self.iserver.attribute_service.read(request)
        return encode_read_response(values, request.TimestampsToReturn != ua.TimestampsToReturn.Neither)


class Connection(OPCUAProtocol):
    def __init__(
        self, iserver: InternalServer, policies: list[Any], access: Access, clients: list[OPCUAProtocol]
    ) -> None:
        super().__init__(iserver, policies, clients, [], _LIMITS)
        self._access = access
        self._unframed = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if self.transport:
            self.processor = _Processor(self.iserver, transport, self._access)
            self.processor.set_policies(self.policies)

    def data_received(self, data: bytes) -> None:
        self._unframed += data
        while len(self._unframed) >= _HEADER.size:
            kind, chunk, size = _HEADER.unpack_from(self._unframed)
            if kind not in (b"MSG", b"HEL", b"OPN", b"CLO") or chunk not in b"FCA":
                return self._fail(ua.StatusCodes.BadTcpMessageTypeInvalid)
            if size > _LIMITS.max_recv_buffer:
                return self._fail(ua.StatusCodes.BadTcpMessageTooLarge)
            if size < _SHORTEST_FRAME:
                return self._fail(ua.StatusCodes.BadDecodingError)
            if len(self._unframed) < size:
                break
            super().data_received(bytes(self._unframed[:size]))
            del self._unframed[:size]
        return None

    def pause_writing(self) -> None:
        """A client that does not read its answers gets no more requests served."""
        if self.transport:
            self.transport.pause_reading()

    def resume_writing(self) -> None:
        if self.transport:
            self.transport.resume_reading()

    async def _process_one_msg(self, header: Any, buf: Buffer) -> bool:
        try:
            return bool(await super()._process_one_msg(header, buf))
        except (ServiceError, ua.UaStatusCodeError) as error:
            self._fail(error.code)
        except (NotEnoughData, struct.error):
            self._fail(ua.StatusCodes.BadDecodingError)
        # A wrong channel, token, policy, sequence number or signature: asyncua has no one type for them.
        except Exception:
            self._fail(ua.StatusCodes.BadSecurityChecksFailed)
        return False

    def _fail(self, code: int) -> None:
        status = ua.StatusCode(code)
        if self.transport:
            self.transport.write(uatcp_to_binary(ua.MessageType.Error, ua.ErrorMessage(status, status.name)))
            self.transport.close()

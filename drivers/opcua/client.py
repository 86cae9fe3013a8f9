"""Reads and writes named tags on a PLC's OPC UA server."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from asyncua import Client, ua

from drivers.errors import DeviceError, describe_socket_error
from drivers.opcua import codec
from drivers.opcua.codec import Reading, Request
from drivers.opcua.session import ClientOptions, close_session, new_client, open_session
from drivers.opcua.tags import PLAIN_TYPES, Tag, Value, node_id

_WATCH_INTERVAL_S = 1.0
_MAX_TYPE_DEPTH = 16
_NAMESPACES = ua.NodeId.from_string("i=2255")
_MAX_NODES_PER_READ = ua.NodeId.from_string("i=11705")
_MAX_NODES_PER_WRITE = ua.NodeId.from_string("i=11707")
_BUILT_IN_TYPES = {ua.NodeId.from_string(f"i={kind.value}"): kind for kind in ua.VariantType} | {
    ua.NodeId.from_string(f"i={ua.ObjectIds.Enumeration}"): ua.VariantType.Int32
}
_BAD_OR_UNCERTAIN = 0xC0000000
_GONE = {ua.StatusCodes.BadNodeIdUnknown, ua.StatusCodes.BadNodeIdInvalid}
_ADVICE: dict[int, str] = {
    ua.StatusCodes.BadTooManySessions: "it has no session left; abandoned ones end by themselves",
    ua.StatusCodes.BadUserAccessDenied: "check `username` and `password`",
    ua.StatusCodes.BadIdentityTokenRejected: "check `username` and `password`",
    ua.StatusCodes.BadSecurityChecksFailed: "it may not trust our certificate; see `cellctl trust`",
    ua.StatusCodes.BadCertificateUntrusted: "it does not trust our certificate; see `cellctl trust`",
    ua.StatusCodes.BadSecurityPolicyRejected: "check `security`",
}


class TagClient:
    """One session. After any DeviceError, close it and open it again: the tags are then looked up afresh.

    Type definitions are never loaded, since PLCs' own structures are known to break asyncua's loader.
    """

    def __init__(self, options: ClientOptions, nodes: Mapping[str, str]) -> None:
        self.options = options
        self.tags: dict[str, Tag] = {}
        self._nodes = dict(nodes)
        self._client: Client | None = None
        self._namespace_index = 0
        self._read_limit = self._write_limit = 0
        self._polls: dict[tuple[str, ...], list[Request]] = {}

    async def open(self) -> None:
        """Connect, and report every tag that is missing or unusable in one DeviceError."""
        await self.close()
        self._polls.clear()
        self._client = new_client(self.options)
        try:
            with self._device_errors():
                await open_session(self._client, self.options)
                self._read_limit = 1
                limits = await self._read_attributes([_MAX_NODES_PER_READ, _MAX_NODES_PER_WRITE])
                self._read_limit, self._write_limit = (limit.value or 0 for limit in limits)
                self._namespace_index = await self._find_namespace()
                self.tags = await self._look_up_tags()
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await close_session(client)

    async def read(self, names: Iterable[str] | None = None) -> dict[str, Value | None]:
        """The tags (by default all) in the order given; None where the server's quality is not good."""
        wanted = tuple(self.tags if names is None else names)
        if wanted not in self._polls:
            self._polls[wanted] = self._encode([self.tags[name].node for name in wanted])
        with self._device_errors():
            results = await self._exchange(self._polls[wanted])
            return {name: self._decode(name, result) for name, result in zip(wanted, results, strict=True)}

    async def write(self, values: Mapping[str, Value]) -> None:
        """Write in one request if the server allows so many. A value that does not fit raises ValueError."""
        items = [self._write_item(name, value) for name, value in values.items()]
        statuses: list[int] = []
        with self._device_errors():
            for batch in _batches(items, self._write_limit):
                statuses += codec.decode_write_response(await self._send(codec.encode_write(batch)))
            refused = [
                f"{self._describe(name)}: {ua.StatusCode(status).name}"
                for name, status in zip(values, statuses, strict=True)
                if status & _BAD_OR_UNCERTAIN
            ]
            if refused:
                raise DeviceError(f"writing was refused for {'; '.join(refused)}")

    async def watch(self) -> None:
        """Keep an idle session alive. Returns only by raising, once the server is lost or reprogrammed."""
        with self._device_errors():
            while await self._find_namespace() == self._namespace_index:  # noqa: ASYNC110
                await asyncio.sleep(_WATCH_INTERVAL_S)
            raise DeviceError("the server's namespaces have changed")

    def _connected(self) -> Client:
        if self._client is None:
            raise DeviceError("not connected")
        return self._client

    def _describe(self, name: str) -> str:
        return f"{name} ({self._nodes[name]})"

    def _write_item(self, name: str, value: Value) -> tuple[ua.NodeId, ua.Variant]:
        try:
            return self.tags[name].node, self.tags[name].encode(value)
        except ValueError as error:
            raise ValueError(f"{self._describe(name)}: {error}") from None

    def _decode(self, name: str, reading: Reading) -> Value | None:
        if reading.status in _GONE:
            raise DeviceError(f"{self._describe(name)} is gone")
        if reading.status & _BAD_OR_UNCERTAIN or reading.type is ua.VariantType.Null:
            return None
        tag = self.tags[name]
        if reading.type is not tag.type or reading.is_array != tag.is_array:
            raise DeviceError(f"{self._describe(name)} has changed its type")
        if reading.value is None:
            return None if tag.is_array else ""
        value: Value = reading.value
        return value

    def _encode(self, nodes: list[ua.NodeId], attribute: str = "Value") -> list[Request]:
        return [
            codec.encode_read(batch, ua.AttributeIds[attribute])
            for batch in _batches(nodes, self._read_limit)
        ]

    async def _exchange(self, batches: list[Request]) -> list[Reading]:
        readings: list[Reading] = []
        for batch in batches:
            readings += codec.decode_read_response(await self._send(batch))
        return readings

    async def _send(self, request: Request) -> Any:
        """Past the layers that asyncua puts round a request, which cost as much as the exchange itself."""
        protocol = self._connected().uaclient.protocol
        if protocol is None:
            raise DeviceError("not connected")
        async with asyncio.timeout(self.options.timeout_s):
            return await protocol._send_request(request, self.options.timeout_s)

    async def _read_attributes(self, nodes: list[ua.NodeId], attribute: str = "Value") -> list[Reading]:
        return await self._exchange(self._encode(nodes, attribute))

    async def _find_namespace(self) -> int:
        (result,) = await self._read_attributes([_NAMESPACES])
        uris: list[str] = result.value or []
        if self.options.namespace not in uris:
            raise DeviceError(f"there is no namespace {self.options.namespace}; it has {', '.join(uris)}")
        return uris.index(self.options.namespace)

    async def _look_up_tags(self) -> dict[str, Tag]:
        nodes = [node_id(node, self._namespace_index) for node in self._nodes.values()]
        columns = [
            await self._read_attributes(nodes, attribute)
            for attribute in ("DataType", "ValueRank", "UserAccessLevel")
        ]
        tags, problems = {}, []
        for name, node, data_type, rank, access in zip(self._nodes, nodes, *columns, strict=True):
            if data_type.value is None:
                status = ua.StatusCode(data_type.status).name
                problem = "is missing" if data_type.status in _GONE else f"is not a variable ({status})"
                problems.append(f"{self._describe(name)} {problem}")
                continue
            kind, is_array = await self._plain_type(data_type.value), (rank.value or 0) > 0
            if kind is ua.VariantType.Variant:
                # The type is abstract, such as Number: only the value tells.
                ((_, kind, is_array, _),) = await self._read_attributes([node])
            if kind in PLAIN_TYPES:
                writable = bool((access.value or 0) & ua.AccessLevel.CurrentWrite.mask)
                tags[name] = Tag(node, kind, is_array, writable)
            elif kind is ua.VariantType.ExtensionObject:
                problems.append(f"{self._describe(name)} is a structure; name one of its members")
            else:
                problems.append(f"{self._describe(name)} is of type {kind.name}, not a number or text")
        if problems:
            raise DeviceError("; ".join(problems))
        return tags

    async def _plain_type(self, data_type: ua.NodeId) -> ua.VariantType:
        """The built-in type behind a vendor's own, such as Siemens' WORD."""
        for _ in range(_MAX_TYPE_DEPTH):
            if data_type in _BUILT_IN_TYPES:
                return _BUILT_IN_TYPES[data_type]
            node = self._connected().get_node(data_type)
            parents = await node.get_references(ua.ObjectIds.HasSubtype, ua.BrowseDirection.Inverse)
            if not parents:
                break
            data_type = parents[0].NodeId
        return ua.VariantType.Variant

    @contextmanager
    def _device_errors(self) -> Iterator[None]:
        try:
            yield
        # asyncua lets whatever its decoder raises on a garbled answer pass through.
        except Exception as error:
            kind = type(error) if isinstance(error, DeviceError) else DeviceError
            raise kind(f"{self.options.url}: {self._cause(error)}") from error

    def _cause(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"no answer within {self.options.timeout_s:g} s"
        if isinstance(error, ua.UaStatusCodeError):
            advice = _ADVICE.get(error.code)
            return f"the server says {ua.StatusCode(error.code).name}" + (f": {advice}" if advice else "")
        if isinstance(error, ConnectionError) and error.errno:
            return describe_socket_error(error)
        return str(error) or type(error).__name__


def _batches(items: list[Any], limit: int) -> list[list[Any]]:
    size = limit or len(items) or 1
    return [items[start : start + size] for start in range(0, len(items), size)]

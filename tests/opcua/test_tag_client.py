import asyncio
import dataclasses
from contextlib import asynccontextmanager

import pytest
from asyncua import ua
from asyncua.common.utils import ServiceError

from drivers.errors import DeviceError
from drivers.opcua.client import TagClient
from drivers.opcua.pki import Pki, UntrustedError
from drivers.opcua.server.access import Access, Encryption
from drivers.opcua.server.nodes import standard
from drivers.opcua.session import ClientOptions
from simulators.opcua_device import DeviceServer, Variable
from tests.handshake.bench import PATIENCE_S, eventually

NAMESPACE = "http://www.siemens.com/simatic-s7-opcua"
NODES = {"force": '"Press; 1"."force"', "count": "i=7", "name": 's="DB"."name"', "curve": '"DB"."curve"'}
VALUES = {"force": 1.5, "count": -3, "name": "Tür", "curve": [1.0, 2.0]}
TYPES = {"force": "Float", "count": "Int16", "name": "String", "curve": "Double"}


@asynccontextmanager
async def running(**options):
    variables = {NODES[name]: Variable(VALUES[name], TYPES[name], writable=True) for name in NODES}
    server = DeviceServer(NAMESPACE, variables, **options)
    await server.start()
    yield server
    await server.close()


@pytest.fixture
async def device():
    async with running() as server:
        yield server


@asynccontextmanager
async def opened(device, nodes=NODES, **options):
    client = TagClient(
        ClientOptions(**{"url": device.url, "namespace": NAMESPACE, "timeout_s": PATIENCE_S, **options}),
        nodes,
    )
    await client.open()
    try:
        yield client
    finally:
        await client.close()


def add_tag(device, name, data_type, value):
    node = ua.NodeId(name, 3)
    device.host.nodes.add_variable(
        node, ua.QualifiedName(name, 3), standard("ObjectsFolder"), data_type
    ).show(value)


async def test_writes_have_the_servers_type_and_no_timestamp(device):
    """opcua-asyncio issue 1520: the simulated device refuses a timestamp, as a PLC does."""
    async with opened(device) as client:
        assert await client.read() == VALUES
        await client.write({"force": 2, "count": 4.0, "name": "", "curve": [3, 4]})
        assert await client.read() == {"force": 2.0, "count": 4, "name": "", "curve": [3.0, 4.0]}
        with pytest.raises(ua.uaerrors.BadWriteNotSupported):
            await client._client.get_node(ua.NodeId(7, 3)).write_value(1, ua.VariantType.Int16)


async def test_a_value_that_does_not_fit_is_never_sent(device):
    misfits = [("count", 40_000), ("count", 1.5), ("count", float("nan")), ("force", 1e39), ("force", "1")]
    async with opened(device) as client:
        for name, value in [*misfits, ("name", 1), ("curve", 1.0)]:
            with pytest.raises(ValueError, match=name):
                await client.write({name: value})
        assert await client.read() == VALUES


async def test_a_bad_quality_is_no_value(device):
    device.values[NODES["force"]] = None
    async with opened(device) as client:
        assert await client.read(["force", "count"]) == {"force": None, "count": -3}


async def test_all_missing_tags_are_named_at_once_and_the_session_is_given_back(device):
    with pytest.raises(DeviceError, match=r'a \("DB"."a"\) is missing; b \(i=8\) is missing$'):
        async with opened(device, {"a": '"DB"."a"', **NODES, "b": "i=8"}):
            pass
    assert not device.host.core._external_sessions


async def test_an_unknown_namespace_is_answered_with_those_there_are(device):
    with pytest.raises(DeviceError, match=f"no namespace urn:typo; it has .*{NAMESPACE}"):
        async with opened(device, namespace="urn:typo"):
            pass


async def test_vendors_own_types_neither_break_the_connect_nor_hide_their_members(device):
    """opcua-asyncio issues 1441, 899 and 642: structures whose definitions cannot be loaded."""
    word = await device.host.server.get_node(standard("UInt16")).add_data_type(ua.NodeId(3002, 3), "WORD")
    udt = await device.host.server.nodes.base_structure_type.add_data_type(ua.NodeId('DT_"a b"', 3), '"a b"')
    unresolvable = ua.StructureField(Name="class", DataType=ua.NodeId("nowhere", 3), ValueRank=1)
    await udt.write_data_type_definition(ua.StructureDefinition(Fields=[unresolvable]))
    opaque = ua.ExtensionObject(ua.NodeId('TE_"a b"', 3), Body=b"\1\2")
    add_tag(device, "udt", udt.nodeid, ua.Variant(opaque, ua.VariantType.ExtensionObject))
    add_tag(device, "udt.word", word.nodeid, ua.Variant(513, ua.VariantType.UInt16))
    add_tag(device, "any", standard("Number"), ua.Variant(2.5))
    async with opened(device, {"word": "udt.word", "any": "any"}) as client:
        assert await client.read() == {"word": 513, "any": 2.5}
    with pytest.raises(DeviceError, match="is a structure; name one of its members"):
        async with opened(device, {"udt": "udt"}):
            pass


async def test_the_servers_limit_on_nodes_in_a_request_is_kept(device, monkeypatch):
    limit = device.host.server.get_node(
        ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead
    )
    await limit.write_value(3, ua.VariantType.UInt32)
    service, sizes = device.host.core.attribute_service, []
    async with opened(device) as client:
        read = service.read
        monkeypatch.setattr(
            service, "read", lambda request: sizes.append(len(request.NodesToRead)) or read(request)
        )
        assert await client.read() == VALUES
    assert max(sizes) == 3


async def test_silence_is_an_error_and_closing_does_not_wait_for_it(device):
    async with opened(device) as client:
        client.options = dataclasses.replace(client.options, timeout_s=0.05)
        client._client.uaclient.protocol.timeout = 0.05
        device.silent = True
        with pytest.raises(DeviceError, match=r"no answer within 0\.05 s"):
            await client.read()
    await eventually(lambda: not device.host.connections)


async def test_a_download_to_the_plc_is_noticed_within_the_session(device):
    async with opened(device) as client:
        device.host.core.aspace[ua.NodeId(7, 3)].attributes[ua.AttributeIds.Value].value_callback = (
            lambda *_: ua.DataValue(ua.Variant(1.0))
        )
        with pytest.raises(DeviceError, match=r"count .* has changed its type"):
            await client.read()
        del device.host.core.aspace[ua.NodeId(7, 3)]
        with pytest.raises(DeviceError, match=r"count .* is gone"):
            await client.read()
        await device.host.server.nodes.namespace_array.write_value(["a", "b", NAMESPACE, "another"])
        with pytest.raises(DeviceError, match="namespaces have changed"):
            await client.watch()


async def test_a_session_that_stops_being_activated_is_an_error_that_a_reopen_cures(device):
    """opcua-asyncio issue 1594."""
    before = asyncio.all_tasks()
    async with opened(device) as client:
        (session,) = device.host.core._external_sessions.values()
        session.is_activated = lambda: False
        with pytest.raises(DeviceError, match="BadSessionNotActivated"):
            await client.watch()
        await client.open()
        assert await client.read() == VALUES
    await eventually(lambda: asyncio.all_tasks() <= before)


async def test_a_plc_without_a_free_session_is_named_and_keeps_no_socket(device, monkeypatch):
    """opcua-asyncio pull request 215."""

    def refuse(*arguments, **options):
        raise ServiceError(ua.StatusCodes.BadTooManySessions)

    monkeypatch.setattr(device.host.core, "create_session", refuse)
    with pytest.raises(DeviceError, match="no session left"):
        async with opened(device):
            pass
    await eventually(lambda: not device.host.connections)


async def test_encryption_needs_trust_both_ways_and_the_right_password(state_dir, peer):
    ours = Pki.in_state_dir(state_dir)
    access = Access(False, Encryption(peer.identity("plc"), peer), {"cell": "right"})

    async def read(password="right", security="encrypted"):
        async with opened(device, security=security, pki=ours, username="cell", password=password) as client:
            return await client.read()

    async with running(access=access) as device:
        with pytest.raises(UntrustedError, match="cellctl trust"):
            await read()
        ours.trust(*ours.rejected())
        with pytest.raises(DeviceError, match="may not trust our certificate"):
            await read()
        peer.trust(*peer.rejected())
        with pytest.raises(DeviceError, match="check `username` and `password`"):
            await read("wrong")
        with pytest.raises(DeviceError, match="its modes are: encrypted"):
            await read(security="signed")
        assert await read() == VALUES


async def test_a_server_without_encryption_is_never_fallen_back_to(device, peer):
    with pytest.raises(DeviceError, match="offers no `encrypted` endpoint"):
        async with opened(device, security="encrypted", pki=peer):
            pass

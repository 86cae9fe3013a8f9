"""Our short cuts, against the general code of asyncua."""

from datetime import UTC, datetime

import pytest
from asyncua import ua
from asyncua.common.connection import SecureConnection, TransportLimits
from asyncua.common.utils import Buffer, NotEnoughData
from asyncua.crypto.security_policies import SecurityPolicyNone
from asyncua.ua.ua_binary import header_from_binary, struct_from_binary, struct_to_binary
from hypothesis import given, settings
from hypothesis import strategies as st

from drivers.opcua import codec, headers
from drivers.opcua.channel import QuickChannel

TOKEN = ua.NodeId(bytes(range(headers.TOKEN_BYTES)), 0, ua.NodeIdType.ByteString)
NODES = st.sampled_from(
    [
        ua.TwoByteNodeId(7),
        ua.FourByteNodeId(300, 1),
        ua.NumericNodeId(70_000, 3),
        ua.NodeId("Tür", 3),
        ua.NodeId("x" * 300, 3),
        TOKEN,
    ]
)
VARIANTS = st.one_of(
    st.builds(ua.Variant, st.booleans()),
    *(st.builds(ua.Variant, st.integers(0, 127), st.just(ua.VariantType(number))) for number in range(2, 10)),
    st.builds(
        ua.Variant,
        st.floats(width=32, allow_nan=False),
        st.sampled_from([ua.VariantType.Float, ua.VariantType.Double]),
    ),
    st.builds(
        ua.Variant, st.none() | st.text(max_size=4) | st.lists(st.floats(0, 1), min_size=1, max_size=3)
    ),
)
TIMES = st.sampled_from([None, datetime(2020, 1, 1, tzinfo=UTC)])
PICOSECONDS = st.sampled_from([None, 5])
STATUSES = st.sampled_from([None, ua.StatusCode(), ua.StatusCode(ua.StatusCodes.UncertainLastUsableValue)])


@settings(max_examples=40)
@given(
    st.lists(st.builds(ua.DataValue, VARIANTS, STATUSES, TIMES, TIMES, PICOSECONDS, PICOSECONDS), max_size=5)
)
def test_the_quick_codec_agrees_with_asyncuas(values):
    def essence(data):
        return (
            data.StatusCode.value if data.StatusCode else 0,
            data.Value.VariantType,
            data.Value.is_array,
            data.Value.Value,
        )

    expected = [*map(essence, values)]
    assert [
        *codec.decode_read_response(Buffer(struct_to_binary(ua.ReadResponse(Results=values))))
    ] == expected
    for with_times in (False, True):
        encoded = struct_to_binary(codec.encode_read_response(values, with_times))
        assert [*map(essence, struct_from_binary(ua.ReadResponse, Buffer(encoded)).Results)] == expected
    bare = [ua.WriteValue(ua.NodeId("tag", 3), 13, Value=ua.DataValue(each.Value, None)) for each in values]
    written = codec.encode_write([(each.NodeId, each.Value.Value) for each in bare])
    assert written.Parameters == struct_to_binary(ua.WriteParameters(bare))


VALUES = st.builds(ua.DataValue, VARIANTS, st.none()) | st.builds(ua.DataValue, VARIANTS, STATUSES, TIMES)
ITEMS = st.builds(
    ua.WriteValue, NODES, st.sampled_from([13, 13, 4]), st.sampled_from([None, None, "0:1"]), VALUES
)


@settings(max_examples=80)
@given(st.lists(ITEMS, min_size=1, max_size=4))
def test_a_write_is_decoded_as_asyncua_would_and_a_cut_off_one_is_refused(items):
    body = struct_to_binary(ua.WriteParameters(items))
    assert codec.decode_write(body) == struct_from_binary(ua.WriteParameters, Buffer(body))
    with pytest.raises(NotEnoughData):
        codec.decode_write(body[:-1])


def test_our_headers_are_read_by_asyncua():
    request = codec.encode_read([ua.NodeId("tag", 3)], ua.AttributeIds.Value)
    request.RequestHeader = headers.PlainRequestHeader(5, 2000, TOKEN)
    header = struct_from_binary(ua.ReadRequest, Buffer(struct_to_binary(request))).RequestHeader
    assert (header.AuthenticationToken, header.RequestHandle, header.TimeoutHint) == (TOKEN, 5, 2000)
    assert abs(header.Timestamp - datetime.now(UTC)).total_seconds() < 600

    statuses = [ua.StatusCode(), ua.StatusCode(ua.StatusCodes.BadNotWritable)]
    response = codec.encode_write_response(statuses)
    response.ResponseHeader.RequestHandle = 5
    read = struct_from_binary(ua.WriteResponse, Buffer(struct_to_binary(response)))
    assert (read.ResponseHeader.RequestHandle, read.Results) == (5, statuses)


@pytest.mark.parametrize(
    ("unusual", "is_taken"),
    [({}, True), ({"AuditEntryId": "audit"}, False), ({"AuthenticationToken": ua.NodeId(7)}, False)],
)
def test_only_a_plain_request_is_taken(unusual, is_taken):
    header = ua.RequestHeader(**{"AuthenticationToken": TOKEN, "RequestHandle": 9} | unusual)
    request = ua.ReadRequest(RequestHeader=header)
    message = Buffer(whole := struct_to_binary(request))
    taken = headers.take_plain_request(message)
    assert taken == ((request.TypeId, headers.PlainRequestHeader(9)) if is_taken else None)
    assert bytes(message) == (struct_to_binary(request.Parameters) if is_taken else whole)


def test_a_response_may_have_strings_in_its_header_and_a_fault_is_raised():
    response = ua.WriteResponse(
        ResponseHeader=ua.ResponseHeader(StringTable=["why"]), Results=[ua.StatusCode()]
    )
    assert codec.decode_write_response(Buffer(struct_to_binary(response))) == [0]
    fault = ua.ServiceFault()
    fault.ResponseHeader.ServiceResult = ua.StatusCode(ua.StatusCodes.BadSessionIdInvalid)
    with pytest.raises(ua.uaerrors.BadSessionIdInvalid):
        codec.decode_write_response(Buffer(struct_to_binary(fault)))


def channel(kind):
    opened = kind(SecurityPolicyNone(), TransportLimits(8192, 8192, 0, 0))
    opened.security_token = ua.ChannelSecurityToken(ChannelId=6, TokenId=13)
    return opened


def received(receiver, data):
    rest = Buffer(data)
    while (message := receiver.receive_from_header_and_body(header_from_binary(rest), rest)) is None:
        pass
    assert not rest
    return message.request_id(), bytes(message.body())


@pytest.mark.parametrize("first_number", [0, 2**32 - 4])
def test_the_quick_channel_sends_and_takes_the_same_chunks(first_number):
    ours, theirs = channel(QuickChannel), channel(SecureConnection)
    ours._sequence_number = theirs._sequence_number = first_number
    for request_id, size in enumerate([1, 40, 8168, 8169, 20_000, 40], start=1):
        body = bytes([request_id]) * size
        sent = theirs.message_to_binary(body, request_id=request_id)
        assert ours.message_to_binary(body, request_id=request_id) == sent
        assert received(ours, sent) == (request_id, body)


@pytest.mark.parametrize(("at", "complaint"), [(8, "channel id"), (12, "token id"), (16, "sequence")])
def test_the_quick_channel_refuses_a_chunk_that_does_not_belong(at, complaint):
    ours, theirs = channel(QuickChannel), channel(SecureConnection)
    received(ours, theirs.message_to_binary(b"first"))
    second = bytearray(theirs.message_to_binary(b"second"))
    second[at] += 1
    with pytest.raises(ua.UaError, match=complaint):
        received(ours, bytes(second))

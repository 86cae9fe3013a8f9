"""ResultManagement: the latest results, whoever asked for them."""

import dataclasses
import math
from collections import OrderedDict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from asyncua import ua

from cellctl.cell.job import Job, Step
from cellctl.cell.messages import Result
from cellctl.plc.opcua.vision import structures
from cellctl.plc.opcua.vision.events import Events, EventType, Fields, structure
from cellctl.plc.opcua.vision.methods import UNKNOWN_RESULT, Declined, matches, page
from cellctl.plc.signals import FIGURES, SignalType
from cellctl.verdicts import Reason, Verdict
from cellctl.versions import software_version

KEPT_RESULTS = 1000
_COMPLETED, _ABORTED, _FAILED = 1, 3, 4
_INTERRUPTIONS = {Reason.WITHDRAWN, Reason.HALTED, Reason.STOPPING}
_COMPONENTS = [field.name for field in dataclasses.fields(structures.ResultData)][3:]
_FILTERS = (
    "MeasId",
    "PartId",
    "ExternalRecipeId",
    "InternalRecipeId",
    "ExternalConfigurationId",
    "InternalConfigurationId",
    "ProductId",
    "JobId",
)


@dataclass(frozen=True)
class JobIds:
    job: str
    recipe: str = ""


class Outcome(NamedTuple):
    ids: JobIds
    result: Result
    total_ms: float
    acquisition_ms: float | None
    software: str


def id_of(result: Result) -> str:
    """Made only of what is on record, so that it is the same after a restart."""
    request = result.request
    return request.job_id or f"{result.time.isoformat(timespec='milliseconds')}/{request.request_id}"


class Results:
    def __init__(self, station: str, events: Events, node: ua.NodeId, earlier: Iterable[Outcome]) -> None:
        """The earlier results can be fetched, but raise no event: they must not look new."""
        self._station, self._events, self._node = station, events, node
        self._software = software_version()
        self._kept: OrderedDict[str, structures.ResultData] = OrderedDict()
        self._new = deque(earlier)
        self._all()

    def add(self, ids: JobIds, job: Job, result: Result) -> None:
        elapsed_ms = {step: 1000 * (reached - job.started) for step, reached in job.reached.items()}
        self._new.append(
            Outcome(ids, result, elapsed_ms[Step.DONE], elapsed_ms.get(Step.ACQUIRED), self._software)
        )
        job.afterwards.add(self._all)
        message = f"{result.verdict}: {result.finding.detail or result.reason.meaning}"
        self._events.fire(
            EventType.RESULT_READY, self._node, message, lambda: _event_fields(self._all()[id_of(result)])
        )

    def _all(self) -> Mapping[str, structures.ResultData]:
        """Structures are slow to make, so a PLC's flat cycle does not wait for them."""
        while self._new:
            self._keep(self._new.popleft())
        return self._kept

    def _keep(self, outcome: Outcome) -> None:
        ids, result = outcome.ids, outcome.result
        key, request = id_of(result), result.request
        measurement = request.measurement_id if request.job_id else str(request.request_id)
        self._kept[key] = structures.ResultData(
            ResultId=structures.ResultIdData(key),
            IsPartial=False,
            IsSimulated=result.simulated,
            ResultState=_state(result),
            MeasId=structures.MeasIdData(measurement) if measurement else None,
            PartId=structures.PartIdData(request.serial) if request.serial else None,
            ExternalRecipeId=structures.ExternalRecipeIdData(ids.recipe) if ids.recipe else None,
            InternalRecipeId=structures.InternalRecipeIdData(result.recipe),
            ProductId=structures.ProductIdData(request.product_id) if request.product_id else None,
            InternalConfigurationId=structures.ConfigurationIdData(self._station, outcome.software),
            JobId=structures.JobIdData(ids.job),
            CreationTime=result.time,
            ProcessingTimes=_times(outcome),
            ResultContent=_content(result),
        )
        if len(self._kept) > KEPT_RESULTS:
            self._kept.popitem(last=False)

    def by_id(self, result_id: str, timeout: int) -> tuple[int, structures.ResultData]:
        if result_id not in self._all():
            raise Declined(UNKNOWN_RESULT, f"the result {result_id!r} is unknown or no longer kept")
        return 0, self._kept[result_id]

    def components_by_id(self, result_id: str, timeout: int) -> tuple[Any, ...]:
        handle, data = self.by_id(result_id, timeout)
        return False, handle, *(getattr(data, name) for name in _COMPONENTS)

    def list_filtered(self, state: int, *arguments: Any) -> tuple[Any, ...]:
        """Oldest first."""
        *patterns, max_results, start, _timeout = arguments
        filters = [(name, pattern) for name, pattern in zip(_FILTERS, patterns, strict=True) if pattern]
        found = [
            data
            for data in self._all().values()
            if state in (0, data.ResultState)
            and all(matches(pattern, getattr(getattr(data, name), "Id", "")) for name, pattern in filters)
        ]
        return page(found, max_results, start)


def _state(result: Result) -> int:
    if result.verdict is not Verdict.INVALID:
        return _COMPLETED
    return _ABORTED if result.reason in _INTERRUPTIONS else _FAILED


def _times(outcome: Outcome) -> structures.ProcessingTimesData:
    end, total_ms, acquisition_ms = outcome.result.time, outcome.total_ms, outcome.acquisition_ms
    return structures.ProcessingTimesData(
        StartTime=end - timedelta(milliseconds=total_ms),
        EndTime=end,
        AcquisitionDuration=acquisition_ms,
        ProcessingDuration=None if acquisition_ms is None else total_ms - acquisition_ms,
    )


def _content(result: Result) -> list[ua.Variant]:
    figures = result.finding.figures
    return [
        ua.Variant(str(result.verdict), ua.VariantType.String),
        ua.Variant(int(result.reason), ua.VariantType.UInt16),
        ua.Variant(result.finding.detail, ua.VariantType.String),
        ua.Variant(result.record_id or 0, ua.VariantType.UInt32),
        *(
            ua.Variant(float(figures.get(signal.name, math.nan)), ua.VariantType.Double)
            if signal.type is SignalType.FLOAT32
            else ua.Variant(int(figures.get(signal.name, 0)), ua.VariantType.UInt16)
            for signal in FIGURES
        ),
    ]


def _event_fields(data: structures.ResultData) -> Fields:
    return {
        **{name: structure(getattr(data, name)) for name in (*_FILTERS, "ResultId", "ProcessingTimes")},
        "IsPartial": ua.Variant(data.IsPartial),
        "IsSimulated": ua.Variant(data.IsSimulated),
        "ResultState": ua.Variant(data.ResultState, ua.VariantType.Int32),
        "CreationTime": ua.Variant(data.CreationTime, ua.VariantType.DateTime),
        "ResultContent": ua.Variant(data.ResultContent, ua.VariantType.Variant),
    }

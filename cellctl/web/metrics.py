"""The station's figures for Prometheus."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from cellctl.cell.job import Job, Step
from cellctl.verdicts import Reason
from cellctl.versions import software_version
from cellctl.web.devices import device_states

if TYPE_CHECKING:
    from cellctl.station import Station

BUCKETS_S = (0.001, 0.002, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2, 5, 15, 60)


class Metrics(Collector):
    def __init__(self, station: "Station") -> None:
        self._station = station
        self._info = {"station": station.settings.name, "version": software_version()}
        self._info["simulated"] = str(station.simulated).lower()
        self._registry = CollectorRegistry(auto_describe=False)
        self._stages = Histogram(
            "cellctl_stage_seconds", "Time in each stage", ["stage"], registry=None, buckets=BUCKETS_S
        )
        self._results = Counter("cellctl_results", "Results given", ["verdict", "reason"], registry=None)
        self._calls = Counter("cellctl_operator_calls", "Calls for the operator", ["outcome"], registry=None)
        # A series that starts at 0 lets `increase` see its first event.
        for reason in Reason:
            self._results.labels(reason.verdict, reason)
        for outcome in ("referenced", "declined", "unanswered"):
            self._calls.labels(outcome)
        self._registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        for counted in (self._stages, self._results, self._calls):
            for family in counted.collect():
                family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
                yield family
        station = self._station
        yield InfoMetricFamily("cellctl", "What runs here", self._info)
        yield GaugeMetricFamily(
            "cellctl_healthy", "1 while nothing is at fault", not station.conditions.active
        )
        for name in ("ready", "operator_wanted", "alarm"):
            yield GaugeMetricFamily(f"cellctl_{name}", "The signal", float(station.cell.outputs.values[name]))
        yield CounterMetricFamily(
            "cellctl_pictures_lost", "Pictures not kept", station.recorder.pictures_lost
        )
        yield from self._devices()
        yield from self._outboxes()
        yield self._gauge_files()
        yield self._telemetry()

    def _devices(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("cellctl_device_up", "1 while it works", labels=["device"])
        reconnections = CounterMetricFamily(
            "cellctl_reconnections", "Connections made anew", labels=["device"]
        )
        for device in device_states(self._station):
            up.add_metric([device.name], not device.problem)
            if device.reconnections is not None:
                reconnections.add_metric([device.name], device.reconnections)
        yield from (up, reconnections)

    def _outboxes(self) -> Iterator[Metric]:
        labels, uplinks = ["uplink", "kind"], self._station.uplinks
        depth = GaugeMetricFamily("cellctl_outbox_depth", "Messages yet to be sent", labels=labels)
        sent = CounterMetricFamily("cellctl_outbox_sent", "Messages acknowledged", labels=labels)
        lost = CounterMetricFamily("cellctl_outbox_lost", "Messages dropped or unreadable", labels=labels)
        for name, state in (uplinks.states if uplinks else {}).items():
            for family, counts in ((depth, state.waiting), (sent, state.sent), (lost, state.lost)):
                for kind, count in counts.items():
                    family.add_metric([name, kind], count)
        yield from (depth, sent, lost)

    def _gauge_files(self) -> Metric:
        family = CounterMetricFamily("cellctl_gauge_files", "Files taken", labels=["gauge", "outcome"])
        for name, gauge in self._station.gauges.items():
            family.add_metric([name, "read"], gauge.state.files_read)
            family.add_metric([name, "refused"], gauge.state.files_refused)
        return family

    def _telemetry(self) -> Metric:
        family = GaugeMetricFamily("cellctl_telemetry", "Published tags; NaN when bad", labels=["tag"])
        for name, _ in self._station.settings.published_telemetry:
            family.add_metric([name], float(self._station.cell.outputs.values[name]))
        return family

    def follow(self, job: Job) -> None:
        def reached(step: Step) -> None:
            if step is Step.DONE and not job.request.master_check:
                job.afterwards.add(self._count, job)

        job.watch(reached)

    def _count(self, job: Job) -> None:
        assert job.result is not None
        self._results.labels(job.result.verdict, job.result.reason).inc()
        operator = job.result.finding.particulars.get("operator")
        if operator:
            self._calls.labels(operator["outcome"]).inc()
        if Step.ACQUIRED in job.reached and not job.abandoned:
            for stage, seconds in _stages_s(job, operator["waited_s"] if operator else 0.0).items():
                self._stages.labels(stage).observe(seconds)


def _stages_s(job: Job, waited_s: float) -> dict[str, float]:
    """The operator's time is a stage of its own, and no part of the total."""
    acquired, inspected, done = (job.reached[step] for step in (Step.ACQUIRED, Step.INSPECTED, Step.DONE))
    return {
        "acquire": acquired - job.started,
        "inspect": inspected - acquired - waited_s,
        "record": done - inspected,
        "total": done - job.started - waited_s,
        **({"operator": waited_s} if waited_s else {}),
    }

"""Prometheus metrics, read off the status at each scrape. Labels name roots and routes, never files."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dsindex.status import Status

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_process = CollectorRegistry()
ProcessCollector(registry=_process)
REQUEST_SECONDS = Histogram(
    "dsindex_request_seconds",
    "Time to answer a request, or to finish its stream.",
    ["route"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
    registry=_process,
)
# metric -> (the status field that it shows, its type, its help)
_PER_ROOT = {
    "backlog": ("pending", GaugeMetricFamily, "Files and folders waiting to be looked at."),
    "files_read": ("files_read", CounterMetricFamily, "Files whose facts were read and stored."),
    "events_lost": ("events_lost", CounterMetricFamily, "Times that events were lost and the root rescanned."),
    "last_check_age_seconds": ("last_check_age_s", GaugeMetricFamily, "Age of the last finished poll."),
    "last_sweep_age_seconds": ("last_sweep_age_s", GaugeMetricFamily, "Age of the least recent file check."),
}


class _Snapshot(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        files = GaugeMetricFamily("dsindex_files", "Indexed files.", labels=["root", "kind"])
        states = GaugeMetricFamily("dsindex_root_state", "1 for the root's state.", labels=["root", "state"])
        away = GaugeMetricFamily("dsindex_offline_folders", "Drives that are away, at or in the root.", labels=["root"])
        calls = CounterMetricFamily(
            "dsindex_drive_operations", "Calls made on the drive.", labels=["root", "operation"]
        )
        simple = {
            field: kind(f"dsindex_{name}", text, labels=["root"]) for name, (field, kind, text) in _PER_ROOT.items()
        }
        for root in self._status.roots:
            path = root.path.encode("utf-8", "backslashreplace").decode()
            for kind, count in (root.counts | {"unreadable": root.unreadable}).items():
                files.add_metric([path, kind], count)
            for state in ("indexing", "ready", "offline"):
                states.add_metric([path, state], root.state == state)
            away.add_metric([path], len(root.offline_folders))
            for operation, count in root.drive_operations.items():
                calls.add_metric([path, operation], count)
            for field, family in simple.items():
                if (value := getattr(root, field)) is not None:
                    family.add_metric([path], value)
        yield from (files, states, away, calls, *simple.values())
        yield GaugeMetricFamily("dsindex_index_bytes", "Size of the index and its log.", self._status.index_bytes)
        yield GaugeMetricFamily(
            "dsindex_degraded",
            "1 while a drive is away or the index can't be written.",
            self._status.state == "degraded",
        )


def render(status: Status) -> bytes:
    return generate_latest(_Snapshot(status)) + generate_latest(_process)

"""Event files for TensorBoard. Each write makes a new small file, since S3 cannot append."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter
from tensorboardX.summary import hparams, scalar

from gaedist.storage import Place


def write_checks(folder: Place, checks: Mapping[str, Sequence[Mapping[str, float]]]) -> None:
    """Each stage's training loss and validation metrics, by step."""
    _write(
        folder,
        (
            (int(check["step"]), scalar(f"{stage}/{name.replace('@', '_at_')}", value))
            for stage, its_checks in checks.items()
            for check in its_checks
            for name, value in check.items()
            if name not in ("step", "epoch", "seconds")
        ),
    )


def write_hparams(folder: Place, params: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
    simple = {key: value if isinstance(value, int | float) else str(value) for key, value in params.items()}
    final = {f"final/{name.replace('@', '_at_')}": value for name, value in metrics.items()}
    # Without the first summary, the experiment, TensorBoard takes its columns from all trials.
    _, *session = hparams(simple, final)
    _write(folder, ((0, each) for each in (*session, *(scalar(*pair) for pair in final.items()))))


def _write(folder: Place, summaries: Iterable[tuple[int, Any]]) -> None:
    events = [Event(wall_time=time.time(), step=step, summary=summary) for step, summary in summaries]
    if events:
        with (folder / f"events.out.tfevents.{time.time_ns()}").writing() as path:
            writer = RecordWriter(str(path))
            for event in (Event(wall_time=time.time(), file_version="brain.Event:2"), *events):
                writer.write(event.SerializeToString())
            writer.close()

"""All that touches Ray: joining or starting a cluster, actors, Ray Train and Ray Jobs."""

import os

# Ray reads these when it is imported.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # or 'uv run' uploads the current folder
os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.5")  # also how soon it sees that work is done
os.environ.setdefault("RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S", "20")  # then the nodes are counted again
os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")  # a process that we make no use of
for name in ("AUTO_CALLBACK_LOGGERS", "SIGINT_HANDLER", "STRICT_METRIC_CHECKING"):
    os.environ.setdefault(f"TUNE_DISABLE_{name}", "1")  # a search keeps its own records
if "RAY_ADDRESS" not in os.environ:
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # a private Ray listens on loopback only

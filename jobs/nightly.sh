#!/usr/bin/env bash
set -euo pipefail

usage() {
    cat >&2 <<'END'
usage: jobs/nightly.sh FOLDER METRIC=LOWEST        such as: s3://my-bucket/gaedist ndcg@20=0.3

Continues yesterday's run on FOLDER/ratings, scores it on the pairs in FOLDER/test, and only if it passes
replaces FOLDER/recommendations.parquet. Each day's graph and run lie in FOLDER/DAY. Repeat it to resume.

  RAY_API_SERVER_ADDRESS   a dashboard, to run each step as a job there; else they run here
  WORKERS                  options for every step, such as "--workers 8"
  DAY                      today, in UTC
  FROM                     the run to continue: the day before's; "none" trains anew
END
    exit 2
}

[[ $# -eq 2 && $2 == ?*=?* ]] || usage
folder=${1%/}
day=${DAY:-$(date -u +%F)}
from=${FROM:-$folder/$(date -u -d "$day - 1 day" +%F)/run}
read -ra workers <<<"${WORKERS:-}"

step() {
    gaedist ${RAY_API_SERVER_ADDRESS:+submit --address "$RAY_API_SERVER_ADDRESS" --} "$@" "${workers[@]}"
}

start=(--from "$from")
[[ $from != none ]] || start=()

step prepare "$folder/ratings" --test "$folder/test" --out "$folder/$day/graph"
step train "$folder/$day/graph" "${start[@]}" --out "$folder/$day/run"
step evaluate "$folder/$day/run" --fail-below "$2"
step recommend "$folder/$day/run" --all --out "$folder/recommendations.parquet"

#!/usr/bin/env bash
set -euo pipefail

usage() {
    cat >&2 <<'END'
usage: jobs/submit.sh prepare|train|recommend s3://BUCKET/PREFIX

Runs one step with plain `ray job submit`, and submits it again if it fails, so that a lost driver resumes.
Under the prefix: ratings -> graph -> run -> recommendations.parquet.

  RAY_API_SERVER_ADDRESS   the dashboard (http://127.0.0.1:8265)
  ATTEMPTS                 submissions before giving up (4)
END
    exit 2
}

attempts=${ATTEMPTS:-4}
[[ $# -eq 2 && $2 == s3://?* && $attempts =~ ^[1-9][0-9]*$ ]] || usage
prefix=${2%/}

case $1 in
    prepare) step=(prepare "$prefix/ratings" --out "$prefix/graph" --workers 16) ;;
    train) step=(train "$prefix/graph" --out "$prefix/run" --workers 8 --min-workers 4 --gpu) ;;
    recommend) step=(recommend "$prefix/run" --all -n 20 --out "$prefix/recommendations.parquet" --workers 4 --gpu) ;;
    *) usage ;;
esac

cd "$(dirname "$0")/.."
export RAY_AUTH_MODE=token
for ((attempt = 1; attempt <= attempts; attempt++)); do
    if ray job submit --address "${RAY_API_SERVER_ADDRESS:-http://127.0.0.1:8265}" \
        --runtime-env jobs/runtime-env.yaml -- python -m gaedist "${step[@]}"; then
        exit 0
    fi
    echo "Attempt $attempt of $attempts failed." >&2
done
exit 1

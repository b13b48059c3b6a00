#!/usr/bin/env bash
set -euo pipefail

usage() {
    cat <<'END'
usage: cluster/local.sh [OPTION VALUE]...

Runs a Ray head and worker nodes on this Linux machine, with a fresh token, until Ctrl-C.

  --nodes N             worker nodes (2)
  --cpus N              CPUs that each worker node offers (1); the head offers none
  --store-mib N         each node's object store (512)
  --port N              the head's port (6379)
  --dashboard-port N    the dashboard and Jobs API, on 127.0.0.1 (8265)
  --client-port N       Ray's client server, which cannot be turned off (10001)
END
}

fail() {
    echo "local.sh: $1" >&2
    exit "${2:-1}"
}

declare -A option=([nodes]=2 [cpus]=1 [store-mib]=512 [port]=6379 [dashboard-port]=8265 [client-port]=10001)
while (($#)); do
    [[ $1 != -h && $1 != --help ]] || { usage && exit 0; }
    [[ $1 =~ ^--[a-z-]+$ && -n ${option[${1#--}]:-} ]] || fail "unknown option $1; see --help" 2
    [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || fail "$1 needs a positive whole number" 2
    option[${1#--}]=$2
    shift 2
done
command -v ray >/dev/null || fail "ray is not on PATH; activate the environment that has gaedist" 2
for name in port dashboard-port client-port; do
    if (: <>"/dev/tcp/127.0.0.1/${option[$name]}") 2>/dev/null; then
        fail "port ${option[$name]} is in use; choose another with --$name" 2
    fi
done

# Ray swaps 127.0.0.1 for the machine's outward address, but keeps any other loopback address.
address=127.0.0.2
folder=$(mktemp -d "${TMPDIR:-/tmp}/gaedist.XXXXXX")
keep_logs=false

# Ends the nodes that are still this shell's jobs, so an id that was reused is never signalled.
# shellcheck disable=SC2329 # called by the trap
finish() {
    trap '' INT TERM HUP
    local pid nodes deadline=$((SECONDS + 20))
    mapfile -t nodes < <(jobs -pr)
    for pid in "${nodes[@]}"; do kill -TERM "$pid" 2>/dev/null || true; done
    while [[ -n $(jobs -pr) ]] && ((SECONDS < deadline)); do sleep 0.2; done
    for pid in "${nodes[@]}"; do kill -KILL -- "-$pid" 2>/dev/null || true; done
    wait
    if $keep_logs; then rm -f "$folder/token"; else rm -rf "$folder"; fi
}
trap finish EXIT
trap 'exit 0' INT TERM HUP

node_failed() {
    keep_logs=true
    tail -n 20 "$folder/$1.log" >&2
    fail "$1 $2; the logs are in $folder"
}

# start NAME ARGUMENT...: returns, with the id in $started, once the node is up. Nodes start in turn
# because each takes the first free socket name in a folder that they share.
start() {
    local name=$1 deadline=$((SECONDS + 120))
    shift
    : >"$folder/$name.log"
    set -m # a process group of its own
    ray start --block --node-ip-address "$address" --num-gpus 0 --disable-usage-stats \
        --object-store-memory $((${option[store-mib]} << 20)) \
        --min-worker-port 0 --max-worker-port 0 --dashboard-agent-listen-port 0 \
        "$@" </dev/null >>"$folder/$name.log" 2>&1 &
    started=$!
    set +m
    until grep -q "Ray runtime started" "$folder/$name.log"; do
        kill -0 "$started" 2>/dev/null || node_failed "$name" "did not start"
        ((SECONDS < deadline)) || node_failed "$name" "took too long to start"
        sleep 0.2
    done
    echo "$name: process $started"
}

(umask 077 && od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$folder/token")
unset RAY_ADDRESS RAY_AUTH_TOKEN RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=$folder/token RAY_USAGE_STATS_ENABLED=0
export RAY_TMPDIR=$folder RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 GLOO_SOCKET_IFNAME=lo PYTHONUNBUFFERED=1

start head --head --num-cpus 0 --port "${option[port]}" --ray-client-server-port "${option[client-port]}" \
    --include-dashboard true --dashboard-host 127.0.0.1 --dashboard-port "${option[dashboard-port]}"
head=$started
for node in $(seq "${option[nodes]}"); do
    start "node$node" --address "$address:${option[port]}" --num-cpus "${option[cpus]}"
done

echo "The cluster is ready; Ctrl-C ends it. In another terminal:"
printf '  env -u RAY_AUTH_TOKEN RAY_AUTH_TOKEN_PATH=%q gaedist submit --address %s --shared-disk -- COMMAND...\n' \
    "$folder/token" "http://127.0.0.1:${option[dashboard-port]}"

# Only the head's end is the cluster's: a worker node may be killed to watch a run recover.
wait "$head" || true
node_failed head stopped

#!/usr/bin/env bash
# Runs one command on a Ray cluster that lasts as long as it does. With lenstune's environment
# active, in a folder that all nodes share:
#   sbatch --nodes=4 infra/slurm.sh platform tune adda --preset paper
#SBATCH --job-name=lenstune
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --gpus-per-node=1
#SBATCH --mem=64G
#SBATCH --time=24:00:00
set -euo pipefail

if (($# == 0)) || [[ -z ${SLURM_JOB_ID:-} ]]; then
    echo "usage: sbatch [OPTION...] infra/slurm.sh COMMAND [ARGUMENT...]" >&2
    exit 2
fi

head=$SLURMD_NODENAME
workers=$((SLURM_JOB_NUM_NODES - 1))
# Other jobs may share these nodes, so this one has its own port, folder and token.
port=$((20000 + SLURM_JOB_ID % 10000))
scratch=$(mktemp --directory /tmp/ray-XXXXXX)
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
LENSTUNE_HOME=${LENSTUNE_HOME:-$PWD/lenstune-home}
export RAY_AUTH_TOKEN LENSTUNE_HOME RAY_AUTH_MODE=token RAY_ADDRESS=$head:$port PYTHONUNBUFFERED=1
export RAY_USAGE_STATS_ENABLED=0 RAY_worker_niceness=0

node_options=(
    --num-cpus="$SLURM_CPUS_PER_TASK" --object-store-memory=4000000000
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0
)

wait_for_nodes() {
    timeout 600 python - "$1" <<'PYTHON' || { echo "error: Ray did not start on $1 nodes." >&2; exit 1; }
import sys, time, ray
ray.init(logging_level="ERROR")
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[1]):
    time.sleep(1)
PYTHON
}

# Not `ray stop`, which would end other jobs' Ray on a shared node. A step may have ended already.
trap 'jobs -p | xargs --no-run-if-empty kill 2>/dev/null || true; wait' EXIT

# This is `ray start --head`, without its look-ups of cloud metadata.
python -m lenstune.cluster.head "$scratch" --port="$port" --temp-dir="$scratch" \
    --include-dashboard=false --no-monitor "${node_options[@]}" &
wait_for_nodes 1
if ((workers)); then
    srun --nodes="$workers" --ntasks="$workers" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
        --exclude="$head" --export=ALL \
        ray start --block --address="$RAY_ADDRESS" "${node_options[@]}" &
    wait_for_nodes "$SLURM_JOB_NUM_NODES"
fi

"$@"

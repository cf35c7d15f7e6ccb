# shellcheck shell=bash
# What the scripts here share. Ids, hosts and GPU numbers differ between clusters, so they are shown
# only by how they relate.

show() {
    local name
    for name; do
        name=SLURM_$name
        printf '%s=%s ' "$name" "${!name-unset}"
    done
    echo "on node $(node)"
}

node() {
    scontrol show hostnames "$SLURM_JOB_NODELIST" | grep -nxF "$SLURMD_NODENAME" | cut -d: -f1
}

place() {
    local gpus
    IFS=, read -ra gpus <<<"$CUDA_VISIBLE_DEVICES"
    echo "task $SLURM_PROCID/$SLURM_NTASKS, local $SLURM_LOCALID, node id $SLURM_NODEID," \
        "node $(node), ${#gpus[@]} GPUs"
}

# Slurm's own messages name hosts and times.
step() {
    echo "srun $*" | sed -E 's/(-w |-x |--nodelist=)[^ ]+/\1HOST/'
    srun "$@" bash -c place 2>/dev/null | sort
    echo "status ${PIPESTATUS[0]}"
}

mapfile -t hosts < <(scontrol show hostnames)
export -f show node place

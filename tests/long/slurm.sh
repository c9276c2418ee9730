#!/usr/bin/env bash
# Run a study on a single-node Slurm on loopback, cancel one of its jobs, and finish it.
# Needs root, Debian's slurm-wlm, munge and iproute2, and samevoice on PATH. The daemons keep to a
# scratch folder and to a network namespace of their own.
set -euo pipefail
if [ "${1:-}" != isolated ]; then exec unshare --net --uts "$0" isolated; fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, glibc resolves no IPv4 name for Slurm.
hostname localhost
scratch=$(mktemp -d)
chmod 755 "$scratch"
export SLURM_CONF=$scratch/slurm.conf
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$scratch"' EXIT

cat > "$SLURM_CONF" <<END
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
KillWait=2
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=node Default=YES State=UP
END
echo "CgroupPlugin=cgroup/v1" > "$scratch/cgroup.conf"
mungekey --create --keyfile "$scratch/munge.key"
munged --foreground --force --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" \
  --pid-file "$scratch/munge.pid" --seed-file "$scratch/munge.seed" 2> "$scratch/munge.log" &
sleep 1
slurmctld -D 2> "$scratch/slurmctld.log" &
slurmd -D -N node 2> "$scratch/slurmd.log" &
timeout 30 sh -c 'until sinfo -h -o %t 2>/dev/null | grep -qx idle; do sleep 1; done' ||
  { tail "$scratch"/*.log; exit 1; }

export OMP_NUM_THREADS=1
study=(samevoice cltm study_demo --languages aa,bb --samplings 3 --n_clips 32 --number_of_epochs 4
  --precision fp32
  --synthetic_corpus '{speakers: 24, bilinguals: 0}')
on_slurm=(--output_folder "$scratch/slurm" --launcher slurm --workers 2 --slurm '{cpus_per_task: 1, time: 10}')

"${study[@]}" "${on_slurm[@]}" 2> "$scratch/first.log" &
first=$!
timeout 180 sh -c "until ls $scratch/slurm/cells/*/*.npz > /dev/null 2>&1; do sleep 0.1; done" ||
  { tail "$scratch"/*.log "$scratch"/slurm/jobs/*.err; exit 1; }
scancel --signal KILL --full "$(squeue -h -o %i | head -1)"
if wait $first; then echo "The cancelled job went unnoticed."; exit 1; fi
grep "are unfinished" "$scratch/first.log"

"${study[@]}" "${on_slurm[@]}"
"${study[@]}" --output_folder "$scratch/in-place" 2> /dev/null
cmp "$scratch/slurm/runs.csv" "$scratch/in-place/runs.csv"
echo "After a cancelled job, Slurm's runs.csv is the same as that of a study run in place."

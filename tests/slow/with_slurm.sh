#!/usr/bin/env bash
# Runs a command beside a real one-node Slurm that has a made-up GPU, and then stops that Slurm.
#
#     with_slurm.sh FOLDER COMMAND...
#
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2. Everything runs in
# a network namespace that has only loopback, so jobs have no internet, as on a real cluster.
set -euo pipefail

if [[ -z ${INSIDE_NAMESPACE:-} ]]; then
    INSIDE_NAMESPACE=1 exec unshare --net --uts --mount "$BASH" "$0" "$@"
fi
state=$(realpath "$1")
shift
hostname localhost
ip link set lo up
# Slurm resolves no name unless there is an address other than 127.0.0.1.
ip address add 127.0.1.1/8 dev lo
mkdir -p "$state"/{controller,node}
head -c 128 /dev/urandom >"$state/munge.key"
chmod 600 "$state/munge.key"

# Seen inside the namespace alone. SLURM_CONF would not do, since Snakemake unsets it in jobs.
mount --bind "$state" /etc/slurm
cat >"$state/slurm.conf" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MinJobAge=3600
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=200000 Gres=gpu:1
PartitionName=plain Nodes=ALL Default=YES State=UP
PartitionName=cards Nodes=ALL State=UP
END
echo "Name=gpu File=/dev/null" >"$state/gres.conf"

daemons=()
stop() {
    scancel --partition plain,cards || true
    kill "${daemons[@]}" || true
    wait
}
trap stop EXIT
start() {
    "$@" >"$state/$1.log" 2>&1 &
    daemons+=($!)
}
start munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munge.pid" --seed-file "$state/munge.seed"
sleep 1
start slurmctld -D
start slurmd -D
for _ in {1..60}; do
    [[ $(sinfo --noheader --partition plain --format %T 2>/dev/null) == idle ]] && break
    sleep 1
done

status=0
"$@" || status=$?
scontrol show jobs --oneliner >"$state/jobs.txt"
exit $status

#!/usr/bin/env bash
# Runs its arguments beside a Slurm of one node, in the working folder. The daemons live in namespaces
# of their own, so they hear only loopback, need no authentication, and end with the command.
set -euo pipefail
if [ $$ != 1 ]; then
    exec unshare --net --uts --pid --mount-proc --fork --kill-child bash "$0" "$@"
fi
ip link set lo up
# The resolver answers Slurm only on a host that has an address besides 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost
mkdir state spool
export SLURM_CONF=$PWD/slurm.conf OMPI_MCA_oob_tcp_if_include=lo
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=pmix
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
LaunchParameters=use_interactive_step
SlurmdParameters=config_overrides
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
TmpFS=$PWD
SlurmdLogFile=$PWD/steps.log
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES
CONF
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
while [ $SECONDS -lt 30 ]; do
    [ "$(sinfo --noheader --format=%T 2>/dev/null)" = idle ] && { "$@"; exit; }
    sleep 0.2
done
tail slurmctld.log slurmd.log steps.log >&2
exit 1

#!/usr/bin/env bash
# Runs its arguments beside a one-node Slurm on loopback. Start it as root, inside
# `unshare --net --uts --pid --fork --kill-child`, so that no daemon is seen outside or outlives it.
set -eu
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # With only 127.0.0.1, "localhost" does not resolve.
hostname localhost

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
chmod 755 "$home"
export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=simlab
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/controller.pid
SlurmdPidFile=$home/node.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=all Nodes=ALL Default=YES
CONF

mungekey --create --keyfile "$home/key"
munged --foreground --socket "$home/munge.socket" --key-file "$home/key" \
  --pid-file "$home/munge.pid" --seed-file "$home/seed" 2>/dev/null &
until [ -S "$home/munge.socket" ]; do sleep 0.1; done
slurmctld -D 2>"$home/controller.log" &
slurmd -D 2>"$home/node.log" &
for _ in $(seq 60); do
  timeout 3 sinfo --noheader --format %t 2>/dev/null | grep -qx idle && break
  sleep 0.5
done
"$@"

#!/usr/bin/env bash
# Start a one-node Slurm or Grid Engine from Debian's packages, and run a command that may submit to it.
#
# Usage: cluster.sh slurm|sge COMMAND...
#
# It needs root. The daemons get a network, a host name and process IDs of their own: they listen on nothing but that
# loopback, touch no installed configuration, and end with the command. The exit code is 77 if they cannot run here.
set -euo pipefail
scheduler=$1
shift
PATH=$PATH:/usr/sbin

if [[ $$ -ne 1 ]]; then
  daemons=(slurmctld slurmd munged sbatch)
  [[ $scheduler == slurm ]] || daemons=(/usr/lib/gridengine/sge_qmaster /usr/lib/gridengine/sge_execd qsub)
  isolate=(unshare --net --uts --pid --mount-proc --kill-child)
  if ! type "${daemons[@]}" ip &>/dev/null || ! "${isolate[@]}" true 2>/dev/null; then
    echo "$scheduler cannot be started: that needs root, namespaces, ip and ${daemons[*]}" >&2
    exit 77
  fi
  state=$(mktemp -d)
  trap 'rm -rf "$state"' EXIT
  chmod 755 "$state"
  CLUSTER_STATE=$state "${isolate[@]}" "$0" "$scheduler" "$@"
  exit
fi

state=$CLUSTER_STATE
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, glibc resolves no address for Slurm
hostname localhost

retry() {
  local deadline=$((SECONDS + 20))
  while ((SECONDS < deadline)); do
    "$@" &>"$state/retry.log" && return
    sleep 0.2
  done
  echo "$scheduler did not start: $* failed" >&2
  tail -n 20 "$state"/*.log >&2
  exit 1
}

start_slurm() {
  head -c 128 /dev/urandom >"$state/munge.key"
  chmod 600 "$state/munge.key"
  munged --force --key-file="$state/munge.key" --socket="$state/munge" --pid-file="$state/munge.pid" \
    --log-file="$state/munge.log" --seed-file="$state/munge.seed" 2>/dev/null
  export SLURM_CONF=$state/slurm.conf
  # A requeued job waits for cred_expire seconds. Slurm takes a value under 5 as 120.
  cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$state/munge,cred_expire=5
StateSaveLocation=$state
SlurmdSpoolDir=$state
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=5
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=localhost Default=YES
PartitionName=other Nodes=localhost
EOF
  slurmctld
  slurmd
  retry eval 'sinfo --noheader --partition=main --format=%t | grep -x idle'
}

start_sge() {
  export SGE_ROOT=$state SGE_CELL=default SGE_QMASTER_PORT=6444 SGE_EXECD_PORT=6445
  local tools=/usr/lib/gridengine shared=/usr/share/gridengine common=$state/default/common
  mkdir -p "$common" "$state"/{spool,qmaster,execd}
  ln -s /var/lib/gridengine/{bin,lib,util,utilbin} "$state"
  echo localhost >"$common/act_qmaster"
  sed "s|^admin_user.*|admin_user none|; s|/var/spool/gridengine/spooldb|$state/spool|; s|/var/spool/gridengine|$state|" \
    "$shared/default-bootstrap" >"$common/bootstrap"
  sed -E "s|/var/spool/gridengine|$state|; s/^(min_[ug]id).*/\1 0/; s/^(load_report_time).*/\1 00:00:02/" \
    "$shared/default-configuration" >"$state/configuration"
  {
    "$tools/spoolinit" berkeleydb libspoolb "$state/spool" init
    "$tools/spooldefaults" configuration "$state/configuration"
    "$tools/spooldefaults" complexes "$shared/util/resources/centry"
    "$tools/spooldefaults" usersets "$shared/util/resources/usersets"
    "$tools/spooldefaults" managers root
    "$tools/sge_qmaster"
  } &>"$state/start.log"
  retry qconf -as localhost
  qconf -ssconf | sed -E 's/^(schedule_interval).*/\1 0:0:1/' >"$state/scheduler"
  {
    qconf -Msconf "$state/scheduler"
    "$tools/sge_execd"
    printf '%s\n' 'pe_name smp' 'slots 2' 'user_lists NONE' 'xuser_lists NONE' 'start_proc_args NONE' \
      'stop_proc_args NONE' "allocation_rule \$pe_slots" 'control_slaves FALSE' 'job_is_first_task TRUE' \
      'urgency_slots min' 'accounting_summary FALSE' 'qsort_args NONE' >"$state/smp"
    qconf -Ap "$state/smp"
    for queue in main other; do
      qconf -sq | sed -E "s/^(qname).*/\1 $queue/; s/^(hostlist).*/\1 localhost/; s/^(slots).*/\1 2/
        s/^(load_thresholds).*/\1 NONE/; s/^(pe_list).*/\1 smp/; s/^(rerun).*/\1 TRUE/" >"$state/queue"
      qconf -Aq "$state/queue"
    done
  } &>>"$state/start.log"
  retry eval 'qhost | grep -E "^localhost +lx"'
}

"start_$scheduler"
TEST_SCHEDULER=$scheduler "$@"

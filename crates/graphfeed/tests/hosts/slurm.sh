source "$(dirname "$0")/two.sh"

# Nothing else can reach this cluster, so it needs no authentication.
export SLURM_CONF=$DESK/slurm.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=first
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=1
StateSaveLocation=$DESK/state
SlurmdSpoolDir=$DESK/%n/spool
SlurmdPidFile=$DESK/%n/slurmd.pid
TmpFS=$DESK/%n/tmp
NodeName=first,second CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
# The later version would want a cgroup of its own.
echo CgroupPlugin=cgroup/v1 >cgroup.conf
on first slurmctld -D >controller.log 2>&1 &
for host in first second; do
    on $host slurmd -D -N $host >$host.log 2>&1 &
done
until [[ $(on first sinfo -h -t idle -o %D) == 2 ]]; do sleep 0.2; done

case $MPI in
openmpi) export PLUGIN=pmix MPIRUN='mpirun --mca plm isolated --mca ras ^slurm --oversubscribe --bind-to none' ;;
mpich) export PLUGIN=pmi2 MPIRUN='mpirun -launcher fork -hosts first' ;;
esac
kill_and_resume srun -N 2 --mpi=$PLUGIN --kill-on-bad-exit

# What a user might type. Only task 0 has input, so an interactive shell ends at once on the others.
cat >typed <<'END'
[ "$SLURM_PROCID" = 0 ] || exit 0
set -e
rank lone >lone.log 2>&1
srun --overlap -N 2 -n 2 --mpi=$PLUGIN sh -c 'rank srun && true' >srun.log 2>&1
$MPIRUN -n 2 rank mpirun >mpirun.log 2>&1
sbatch --wait -N 1 -n 1 -w first -o batch.log --wrap 'rank batch'
END
on first "script -qec 'srun -N 2 -n 2 --mpi=pmi2 --pty sh typed' shell.log"

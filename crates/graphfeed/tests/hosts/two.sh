# Makes the hosts `first` and `second`, each with its own network, name, folder and cache.
# `cli/ranks.rs` runs this inside namespaces, and sets GRAPHFEED, JOB and MPI.
set -eu
trap '[[ $? == 0 ]] || tail -n 20 "$DESK"/*.log >&2' EXIT
export DESK=$PWD PATH=$PWD/bin:$PATH:/usr/sbin
mkdir bin

mount -t tmpfs none /run
printf '127.0.0.1 localhost\n192.0.2.1 first\n192.0.2.2 second\n' >hosts
mount --bind hosts /etc/hosts
ip netns add first
ip netns add second
ip link add eth0 netns first type veth peer name eth0 netns second
for host in first:1 second:2; do
    name=${host%:*}
    ip -n "$name" address add "192.0.2.${host#*:}/24" dev eth0
    ip -n "$name" link set eth0 up
    ip -n "$name" link set lo up
    mkdir -p "$name/tmp"
    cp job.toml "$name"
done
# A link takes a moment to come up, and MPICH passes over one that has not.
for name in first second; do
    until ip -n $name link show eth0 | grep -q 'state UP'; do sleep 0.1; done
done

# Stands in for ssh.
cat >bin/on <<'END'
#!/bin/sh
host=$1
shift
exec ip netns exec "$host" unshare --uts bash -c "hostname $host; export TMPDIR=$DESK/$host/tmp; $*"
END
# Trains into the folder $1 of the host that it is on.
cat >bin/rank <<'END'
#!/bin/sh
set -f
cd "$DESK/$(hostname)"
echo $$ >pid
out=$1
shift
GRAPHFEED_CACHE=$PWD/cache exec "$GRAPHFEED" $JOB --set "train.out=$out" "$@"
END
chmod +x bin/*

# The hosts share memory, which MPI must not use.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_mpi_yield_when_idle=1 UCX_TLS=tcp,self

# Its arguments are a launcher that starts a rank on each host.
kill_and_resume() {
    on first "$@" rank killed --set train.epochs=1000000 >killed.log 2>&1 &
    local launcher=$!
    until [[ -e first/killed/metrics.csv ]]; do
        kill -0 $launcher
        sleep 0.01
    done
    kill -KILL "$(<second/pid)"
    if wait $launcher; then exit 1; fi
    local epochs=train.epochs=$(($(wc -l <first/killed/metrics.csv) + 3))
    on first "$@" rank killed --resume --set $epochs >resumed.log 2>&1
    on first "$@" rank whole --set $epochs >whole.log 2>&1
}

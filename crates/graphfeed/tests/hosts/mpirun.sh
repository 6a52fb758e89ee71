source "$(dirname "$0")/two.sh"

case $MPI in
openmpi) kill_and_resume mpirun --mca plm_rsh_agent on --bind-to none --host first,second ;;
mpich) kill_and_resume mpirun -launcher rsh -launcher-exec "$DESK/bin/on" -hosts first,second -n 2 ;;
esac

//! What the program that started this process says about the others.
//!
//! Variables are inherited, so those of a Slurm step also reach whatever its shell starts.

use std::{env, fs, process};

use graphfeed_loader::Shard;

use crate::{Error, Result};

/// The environment variables that one launcher sets.
struct Launcher {
    rank: &'static str,
    size: &'static str,
    rank_on_host: &'static str,
}

const OPEN_MPI: Launcher = Launcher {
    rank: "OMPI_COMM_WORLD_RANK",
    size: "OMPI_COMM_WORLD_SIZE",
    rank_on_host: "OMPI_COMM_WORLD_LOCAL_RANK",
};
/// MPICH and its descendants. `srun --mpi=pmi2` sets the first two, and `PMI_JOBID`.
const PMI: Launcher =
    Launcher { rank: "PMI_RANK", size: "PMI_SIZE", rank_on_host: "MPI_LOCALRANKID" };
/// Not `SLURM_NTASKS`: a batch script has that too, though it runs once. Only `srun` makes a step.
const SLURM: Launcher =
    Launcher { rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", rank_on_host: "SLURM_LOCALID" };
/// The rank, from launchers that do not give the size: `mpiexec -pmi-port`, and those of PMIx.
const BARE_RANKS: [&str; 3] = ["PMI_ID", "PMIX_RANK", "PMI_RANK"];

/// Why a process that is taken to be alone may not have been meant to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// It descends from a shell that has the variables of a step with this many tasks.
    InShell(usize),
    /// This variable makes it a later rank, of an unknown number.
    BareRank(&'static str),
}

/// This process's place among those that were started with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Launch {
    pub shard: Shard,
    pub rank_on_host: usize,
    pub doubt: Option<Doubt>,
}

impl Launch {
    pub fn from_env() -> Result<Self> {
        Self::from(|name| env::var(name).ok(), Task::find)
    }

    fn from(
        variable: impl Fn(&str) -> Option<String>,
        task: impl Fn(&str) -> Task,
    ) -> Result<Self> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let has = |name: &str| variable(name).is_some();
        let number = |name: &str| {
            let text = variable(name).unwrap_or_default();
            text.trim().parse::<usize>().map_err(|_| {
                Error::Invalid(format!("the launcher's {name} is `{text}`, not a whole number"))
            })
        };
        let shard_of = |Launcher { rank, size, .. }| {
            Shard::new(number(rank)?, number(size)?).map_err(|cause| {
                Error::Invalid(format!("the launcher's {rank} and {size} do not fit: {cause}"))
            })
        };
        let is_later = |name: &&str| number(name).is_ok_and(|rank| rank > 0);
        let bare = BARE_RANKS.into_iter().find(is_later).map(Doubt::BareRank);
        let alone =
            |doubt| Ok(Self { shard: Shard::WHOLE, rank_on_host: 0, doubt: bare.or(doubt) });

        // A shell is task 0, so only that rank can be left over from an outer `srun --mpi=pmi2`.
        let may_be_stale = has(SLURM.size)
            && has("PMI_JOBID")
            && !has(PMI.rank_on_host)
            && number(PMI.rank).is_ok_and(|rank| rank == 0);
        // Slurm is last, since `mpirun` inside an allocation passes Slurm's variables on.
        let is_within_one = number(OPEN_MPI.size).is_ok_and(|size| size == 1) && has(PMI.size);
        let shard = if has(OPEN_MPI.size) && !is_within_one {
            shard_of(OPEN_MPI)?
        } else if has(PMI.size) && !may_be_stale {
            shard_of(PMI)?
        } else if has(SLURM.size) {
            let shard = shard_of(SLURM)?;
            let runs_once = match variable("SLURM_TASK_PID").map(|id| task(&id)) {
                Some(Task::BatchScript) => true,
                Some(Task::OnTerminal) | None => has("SLURM_PTY_PORT"),
                Some(Task::Other) => false,
            };
            if runs_once && shard.rank() == 0 && shard != Shard::WHOLE {
                return alone(Some(Doubt::InShell(shard.world_size())));
            }
            shard
        } else {
            Shard::WHOLE
        };
        if shard == Shard::WHOLE && bare.is_some() {
            return alone(None);
        }
        let on_host = [OPEN_MPI, PMI, SLURM].iter().find_map(|of| number(of.rank_on_host).ok());
        Ok(Self { shard, rank_on_host: on_host.unwrap_or(shard.rank()), doubt: None })
    }
}

/// The process that Slurm started: this one, or an ancestor.
#[derive(Clone, Copy)]
enum Task {
    /// It keeps the variables of the step from which it was submitted.
    BatchScript,
    /// The shell of `srun --pty`. Its own steps' tasks inherit `SLURM_PTY_PORT`, but no terminal.
    OnTerminal,
    Other,
}

impl Task {
    fn find(id: &str) -> Self {
        if id == process::id().to_string() {
            return Self::Other;
        }
        // A container may hide the task, and its terminal is then this process's.
        let read = |file| {
            let of = |id| fs::read(format!("/proc/{id}/{file}"));
            String::from_utf8_lossy(&of(id).or_else(|_| of("self")).unwrap_or_default())
                .into_owned()
        };
        let stat = read("stat");
        let terminal = stat.rsplit_once(')').and_then(|(_, rest)| rest.split_whitespace().nth(4));
        if read("cmdline").split('\0').any(|word| word.ends_with("/slurm_script")) {
            Self::BatchScript
        } else if terminal.is_some_and(|device| device != "0") {
            Self::OnTerminal
        } else {
            Self::Other
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first setting of a name counts, and `SLURM_TASK_PID` is the kind of task.
    fn launch(environment: &str) -> Result<([usize; 3], Option<Doubt>)> {
        let pairs = environment.split_whitespace().filter_map(|pair| pair.split_once('='));
        let variable = |name: &str| Some(pairs.clone().find(|pair| pair.0 == name)?.1.into());
        let Launch { shard, rank_on_host, doubt } = Launch::from(variable, |id| match id {
            "script" => Task::BatchScript,
            "shell" => Task::OnTerminal,
            _ => Task::Other,
        })?;
        Ok(([shard.rank(), shard.world_size(), rank_on_host], doubt))
    }

    #[test]
    fn each_launcher_is_read_and_a_lone_process_in_an_allocation_sees_everything() {
        for (environment, expected) in [
            ("", [0, 1, 0]),
            (
                "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=1",
                [5, 8, 1],
            ),
            ("PMI_RANK=2 PMI_SIZE=3 MPI_LOCALRANKID=0", [2, 3, 0]),
            ("SLURM_PROCID=3 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4 SLURM_LOCALID=1", [3, 4, 1]),
            (
                "PMI_RANK=3 PMI_SIZE=4 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4 SLURM_LOCALID=1",
                [3, 4, 1],
            ),
            // A batch script, `srun -n 1` inside it, and `srun -n 1 --pty bash`.
            ("SLURM_PROCID=0 SLURM_NTASKS=4", [0, 1, 0]),
            ("SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1", [0, 1, 0]),
            ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_PTY_PORT=1", [0, 1, 0]),
            // `mpirun`, whose daemons are a step with a task on each host.
            (
                "OMPI_COMM_WORLD_RANK=7 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=3 \
                 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0",
                [7, 8, 3],
            ),
        ] {
            assert_eq!(launch(environment).unwrap(), (expected, None), "{environment}");
        }
    }

    #[test]
    fn an_interactive_shell_runs_once_but_what_it_launches_are_ranks() {
        let step = "SLURM_PTY_PORT=1 SLURM_TASK_PID=shell SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4";
        for shell in [step, &format!("{step} PMI_RANK=0 PMI_SIZE=4 PMI_JOBID=6.0")] {
            for lone in ["", "SLURM_TASK_PID=script", "SLURM_TASK_PID="] {
                let found = launch(&format!("{lone} {shell}")).unwrap();
                assert_eq!(found, ([0, 1, 0], Some(Doubt::InShell(4))), "{lone} {shell}");
            }
            let bare = launch(&format!("PMI_ID=1 {shell}")).unwrap();
            assert_eq!(bare, ([0, 1, 0], Some(Doubt::BareRank("PMI_ID"))), "{shell}");
            for (launched, expected) in [
                ("PMI_RANK=1 PMI_SIZE=4", [1, 4, 1]),
                ("PMI_RANK=1 PMI_SIZE=4 OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1", [1, 4, 1]),
                ("PMI_RANK=0 PMI_SIZE=4 MPI_LOCALRANKID=0", [0, 4, 0]),
                ("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2", [0, 2, 0]),
                ("SLURM_TASK_PID=rank", [0, 4, 0]),
                ("SLURM_TASK_PID=rank SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", [1, 2, 1]),
                ("SLURM_TASK_PID= SLURM_PROCID=1", [1, 4, 1]),
            ] {
                let found = launch(&format!("{launched} {shell}")).unwrap();
                assert_eq!(found, (expected, None), "{launched} {shell}");
            }
        }
    }

    #[test]
    fn a_launchers_nonsense_is_named() {
        for (environment, cause) in [
            ("PMI_SIZE=2", "PMI_RANK"),
            ("PMI_SIZE=two PMI_RANK=0", "PMI_SIZE is `two`"),
            ("PMI_SIZE=2 PMI_RANK=2", "from 0 to 1"),
        ] {
            let message = launch(environment).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}

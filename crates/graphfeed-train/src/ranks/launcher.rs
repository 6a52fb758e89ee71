//! What the program that started this process says about the others.

use graphfeed_loader::Shard;

use crate::{Error, Result};

/// The environment variables that one launcher sets.
struct Launcher {
    rank: &'static str,
    size: &'static str,
    rank_on_host: &'static str,
    /// If this is set, the process descends from an interactive shell, and has no fellows.
    interactive: Option<&'static str>,
}

/// Slurm is last, since `mpirun` inside an allocation passes Slurm's variables on.
const LAUNCHERS: [Launcher; 3] = [
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        rank_on_host: "OMPI_COMM_WORLD_LOCAL_RANK",
        interactive: None,
    },
    // MPICH and its descendants.
    Launcher {
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        rank_on_host: "MPI_LOCALRANKID",
        interactive: Some("SLURM_PTY_PORT"),
    },
    // Not `SLURM_NTASKS`: a batch script has that too, though it runs once. Only `srun` makes a step.
    Launcher {
        rank: "SLURM_PROCID",
        size: "SLURM_STEP_NUM_TASKS",
        rank_on_host: "SLURM_LOCALID",
        interactive: Some("SLURM_PTY_PORT"),
    },
];

/// This process's place among those that were started with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Launch {
    pub shard: Shard,
    pub rank_on_host: usize,
}

impl Launch {
    pub fn from_env() -> Result<Self> {
        Self::from(|name| std::env::var(name).ok())
    }

    fn from(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let number = |name: &str| {
            let text = variable(name).unwrap_or_default();
            text.trim().parse::<usize>().map_err(|_| {
                Error::Invalid(format!("the launcher's {name} is `{text}`, not a whole number"))
            })
        };
        let started = |launcher: &&Launcher| {
            variable(launcher.size).is_some() && launcher.interactive.and_then(variable).is_none()
        };
        let Some(launcher) = LAUNCHERS.iter().find(started) else {
            return Ok(Self { shard: Shard::WHOLE, rank_on_host: 0 });
        };
        let Launcher { rank, size, .. } = launcher;
        let shard = Shard::new(number(rank)?, number(size)?).map_err(|cause| {
            Error::Invalid(format!("the launcher's {rank} and {size} do not fit: {cause}"))
        })?;
        // `srun --mpi=pmi2` mixes MPICH's variables with Slurm's.
        let on_host = LAUNCHERS.iter().find_map(|launcher| number(launcher.rank_on_host).ok());
        Ok(Self { shard, rank_on_host: on_host.unwrap_or(shard.rank()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(environment: &str) -> Result<[usize; 3]> {
        let pairs = environment.split_whitespace().filter_map(|pair| pair.split_once('='));
        let Launch { shard, rank_on_host } =
            Launch::from(|name| Some(pairs.clone().find(|pair| pair.0 == name)?.1.into()))?;
        Ok([shard.rank(), shard.world_size(), rank_on_host])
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
            // A batch script, `srun -n 1` inside it, and `srun --pty bash`.
            ("SLURM_PROCID=0 SLURM_NTASKS=4", [0, 1, 0]),
            ("SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1", [0, 1, 0]),
            ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=1", [0, 1, 0]),
            // `mpirun`, whose daemons are a step with a task on each host.
            (
                "OMPI_COMM_WORLD_RANK=7 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=3 \
                 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0",
                [7, 8, 3],
            ),
        ] {
            assert_eq!(launch(environment).unwrap(), expected, "{environment}");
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

//! Makes the most of the limits that the process was started with.

#[cfg(unix)]
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises the soft limit on open files, which is often 256 or 1,024, towards the hard one.
pub fn allow_all_open_files() {
    #[cfg(unix)]
    {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        // macOS has no hard limit, and refuses a soft one above this.
        let wanted = Some(maximum.unwrap_or(10_240));
        if current.is_some() && current < wanted {
            // The service makes do with what it finds.
            let _ = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum });
        }
    }
}

/// How many files and sockets the process may have open.
pub fn open_files() -> usize {
    #[cfg(unix)]
    if let Some(limit) = getrlimit(Resource::Nofile).current {
        return limit.try_into().unwrap_or(usize::MAX);
    }
    usize::MAX
}

/// glibc sets 64 MiB of addresses aside for each thread, so a few threads use up a limit on the
/// address space. Only a variable that is set before the program starts can prevent that safely.
pub fn restart_with_one_arena() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::env;
        use std::os::unix::process::CommandExt;

        const ARENAS: &str = "MALLOC_ARENA_MAX";
        let mut arguments = env::args_os();
        if getrlimit(Resource::As).current.is_some()
            && env::var_os(ARENAS).is_none()
            && let (Ok(program), Some(name)) = (env::current_exe(), arguments.next())
        {
            // If this fails, the service only finds less memory free.
            let mut command = std::process::Command::new(program);
            let _ = command.arg0(name).args(arguments).env(ARENAS, "1").exec();
        }
    }
}

//! What the operating system lets this process have.

use std::fs;
use std::path::Path;

use silentwood_link::Lobby;

/// Sockets on their way in or out, which are neither admitted nor in the lobby.
const PASSING_SOCKETS: usize = 64;
/// Open files that are left to the rest of the process, or a quarter of them if that is fewer.
const OTHER_FILES: usize = 128;

/// How the sockets that a service may open are shared.
#[derive(Debug, PartialEq)]
pub(super) struct Sockets {
    pub admitted: usize,
    pub lobby: usize,
    pub passing: usize,
}

impl Sockets {
    pub fn for_connections(wanted: usize) -> Self {
        Self::within(ProcessLimits::read().open_files.unwrap_or(usize::MAX), wanted)
    }

    fn within(open_files: usize, wanted: usize) -> Self {
        let all = open_files - OTHER_FILES.min(open_files / 4);
        let lobby = (all / 3).clamp(1, Lobby::CAPACITY);
        let passing = (all / 12).clamp(1, PASSING_SOCKETS);
        Self { admitted: wanted.min(all.saturating_sub(lobby + passing)), lobby, passing }
    }
}

/// The bytes that the process can take before it meets a limit, if any is known.
pub(super) fn free_memory() -> Option<usize> {
    free_memory_under(Path::new("/"), &ProcessLimits::read())
}

#[derive(Default)]
struct ProcessLimits {
    address_space: Option<usize>,
    data: Option<usize>,
    open_files: Option<usize>,
}

impl ProcessLimits {
    #[cfg(unix)]
    fn read() -> Self {
        use rustix::process::{Resource, getrlimit};
        let soft = |resource| getrlimit(resource).current?.try_into().ok();
        let (address_space, data) = (soft(Resource::As), soft(Resource::Data));
        Self { address_space, data, open_files: soft(Resource::Nofile) }
    }

    #[cfg(not(unix))]
    fn read() -> Self {
        Self::default()
    }
}

/// Each limit counts another measure of the process. Only Linux has these files.
fn free_memory_under(root: &Path, process: &ProcessLimits) -> Option<usize> {
    let field = |file: &str, name: &str| {
        let text = fs::read_to_string(root.join(file)).ok()?;
        let value = text.lines().find_map(|line| line.strip_prefix(name))?;
        value.trim().strip_suffix(" kB")?.parse::<usize>().ok()?.checked_mul(1024)
    };
    let free = |(limit, measure): (Option<usize>, &str)| {
        Some(limit?.saturating_sub(field("proc/self/status", measure).unwrap_or(0)))
    };
    let limits = [
        (process.address_space, "VmSize:"),
        (process.data, "VmData:"),
        (cgroup_limit(root), "VmRSS:"),
        (field("proc/meminfo", "MemTotal:"), "VmRSS:"),
    ];
    limits.into_iter().filter_map(free).min()
}

/// The lowest limit of the process's cgroups and those above them. A container may see its own
/// group at the top of the mount, under whatever name it is listed.
fn cgroup_limit(root: &Path) -> Option<usize> {
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, files): (_, &[_]) = if controllers.is_empty() {
            ("sys/fs/cgroup", &["memory.max", "memory.high"])
        } else if controllers.split(',').any(|name| name == "memory") {
            ("sys/fs/cgroup/memory", &["memory.limit_in_bytes"])
        } else {
            return None;
        };
        let folders = Path::new(group).ancestors().map(|group| root.join(mount).join(group));
        let paths = folders.flat_map(|folder| files.iter().map(move |file| folder.join(file)));
        paths.filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok()).min()
    };
    memberships.lines().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    /// What is free, in MiB, for a process that maps 300, has 20 of data and holds 10.
    fn free(process: ProcessLimits, files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        let status = "VmSize:\t  307200 kB\nVmRSS:\t   10240 kB\nVmData:\t   20480 kB\n";
        for (name, text) in [("proc/self/status", status)].iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        free_memory_under(root.path(), &process).map(|bytes| bytes / MIB)
    }

    #[test]
    fn each_limit_is_held_against_its_own_measure_and_the_tightest_counts() {
        let (none, machine) = (ProcessLimits::default, ("proc/meminfo", "MemTotal:  1048576 kB\n"));
        let limit = Some(512 * MIB);
        assert_eq!(free(none(), &[]), None);
        assert_eq!(free(none(), &[machine]), Some(1014));
        assert_eq!(free(ProcessLimits { data: limit, ..none() }, &[machine]), Some(492));
        assert_eq!(
            free(ProcessLimits { data: limit, address_space: limit, ..none() }, &[]),
            Some(212)
        );
    }

    #[test]
    fn cgroups_of_both_versions_are_read_up_to_their_root() {
        let second = [
            ("proc/self/cgroup", "0::/system.slice/silentwood.service\n"),
            ("sys/fs/cgroup/system.slice/silentwood.service/memory.max", "max\n"),
            ("sys/fs/cgroup/system.slice/memory.max", "536870912\n"),
            ("sys/fs/cgroup/system.slice/silentwood.service/memory.high", "268435456\n"),
        ];
        let first_in_a_container = [
            ("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1f\n0::/\n"),
            ("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912\n"),
        ];
        let found = [&second[..2], &second[..3], &second, &first_in_a_container]
            .map(|files| free(ProcessLimits::default(), files));
        assert_eq!(found, [None, Some(502), Some(246), Some(502)]);
    }

    #[test]
    fn sockets_stay_within_the_limit_on_open_files() {
        assert_eq!(Sockets::within(1024, 512), Sockets { admitted: 512, lobby: 256, passing: 64 });
        assert_eq!(Sockets::within(1024, 5000).admitted, 576);
        assert_eq!(Sockets::within(256, 512), Sockets { admitted: 112, lobby: 64, passing: 16 });
    }
}

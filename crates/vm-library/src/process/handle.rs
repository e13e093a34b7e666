//! The natives of `ProcessHandle`, which read `/proc`.
//!
//! The kernel reuses process ids. The class library therefore identifies a process by its id
//! together with the time at which it started.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, SysconfVar, Uid, User, sysconf};
use vm_interp::api::{Array, ClassNatives, Env, Obj, Result, natives};

use crate::os;

pub const NATIVES: &[ClassNatives] = natives! {
    "java/lang/ProcessHandleImpl" {
        "initNative" => crate::nothing,
        "getCurrentPid0" => |_: Env| i64::from(std::process::id()),
        "isAlive0" => |env: Env, pid: i64| {
            env.blocking(|| Status::of(pid)).map_or(UNKNOWN, |status| status.started)
        },
        "parent0" => parent,
        "getProcessPids0" => children,
        "destroy0" => destroy,
        "waitForProcessExit0" => await_exit,
    }
    "java/lang/ProcessHandleImpl$Info" {
        "initIDs" => crate::nothing,
        "info0" => describe,
    }
};

/// The result for a process that does not exist or cannot be read.
const UNKNOWN: i64 = -1;
/// As a start time or a parent's id, this value matches every process.
const ANY: i64 = 0;

/// What `/proc/PID/stat` says about a process.
struct Status {
    parent: i64,
    /// The start time, in milliseconds since 1970.
    started: i64,
    cpu_nanos: i64,
}

impl Status {
    /// Reads the status of a process. Returns `None` if there is no such process.
    fn of(pid: i64) -> Option<Status> {
        // The numbers of the fields, as proc(5) gives them.
        const FIRST_AFTER_NAME: usize = 3;
        const PARENT: usize = 4;
        const USER_TICKS: usize = 14;
        const SYSTEM_TICKS: usize = 15;
        const START_TICKS: usize = 22;

        let clock = Clock::read()?;
        let line =
            String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
        // The second field is the name in parentheses, which may itself contain any character.
        let fields: Vec<_> = line.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - FIRST_AFTER_NAME)?.parse::<i64>().ok();
        Some(Status {
            parent: field(PARENT)?,
            started: clock.boot_seconds * 1000
                + field(START_TICKS)? * 1000 / clock.ticks_per_second,
            cpu_nanos: (field(USER_TICKS)? + field(SYSTEM_TICKS)?)
                * (1_000_000_000 / clock.ticks_per_second),
        })
    }

    /// Like [`Status::of`], but returns `None` if the id now belongs to a process with another
    /// start time.
    fn of_same(pid: i64, started: i64) -> Option<Status> {
        Status::of(pid).filter(|status| started == ANY || status.started == started)
    }
}

/// The origin and the unit of the times in `/proc/PID/stat`.
struct Clock {
    boot_seconds: i64,
    ticks_per_second: i64,
}

impl Clock {
    /// Returns the clock, which is read only once. The kernel's boot time shifts when the host's
    /// clock is set, but a process's start time must stay the same.
    fn read() -> Option<&'static Clock> {
        static CLOCK: OnceLock<Clock> = OnceLock::new();
        CLOCK.get().or_else(|| {
            let statistics = fs::read_to_string("/proc/stat").ok()?;
            let boot_seconds = statistics
                .lines()
                .find_map(|line| line.strip_prefix("btime "))?
                .parse()
                .ok()?;
            let ticks_per_second = sysconf(SysconfVar::CLK_TCK).ok()??;
            Some(CLOCK.get_or_init(|| Clock {
                boot_seconds,
                ticks_per_second,
            }))
        })
    }
}

/// Implements `ProcessHandleImpl.parent0`.
fn parent(env: Env, pid: i64, started: i64) -> i64 {
    env.blocking(|| Status::of_same(pid, started))
        .map_or(UNKNOWN, |status| status.parent)
}

/// Implements `ProcessHandleImpl.getProcessPids0`. Lists the children of `parent`, or all processes
/// if it is [`ANY`]. Stores as many processes as fit in the arrays, but returns the total number,
/// so that the caller can retry with larger arrays.
fn children(
    env: Env,
    parent: i64,
    pids: Array<i64>,
    parents: Option<Array<i64>>,
    starts: Option<Array<i64>>,
) -> i32 {
    let found: Vec<_> = env.blocking(|| {
        let names = os::path::list("/proc".as_ref()).unwrap_or_default();
        let all = names
            .iter()
            .filter_map(|name| name.to_str()?.parse().ok())
            .filter_map(|pid| Some((pid, Status::of(pid)?)));
        all.filter(|(_, status)| parent == ANY || status.parent == parent)
            .collect()
    });
    let room = [parents, starts]
        .into_iter()
        .flatten()
        .map(Array::len)
        .fold(pids.len(), usize::min);
    for (index, (pid, status)) in found.iter().enumerate().take(room) {
        pids.set(index, *pid);
        if let Some(parents) = parents {
            parents.set(index, status.parent);
        }
        if let Some(starts) = starts {
            starts.set(index, status.started);
        }
    }
    found.len() as i32
}

/// Implements `ProcessHandleImpl.destroy0`. Returns whether the signal was sent.
fn destroy(env: Env, pid: i64, started: i64, forcibly: bool) -> bool {
    let signal = if forcibly {
        Signal::SIGKILL
    } else {
        Signal::SIGTERM
    };
    env.blocking(|| {
        Status::of_same(pid, started).is_some() && kill(Pid::from_raw(pid as i32), signal).is_ok()
    })
}

/// Implements `ProcessHandleImpl.waitForProcessExit0`. Returns the exit status, or, as a shell
/// does, 128 plus the number of the signal that killed the process. Unless `reap` is set, the
/// process can be waited for again.
fn await_exit(env: Env, pid: i64, reap: bool) -> i32 {
    const NOT_A_CHILD: i32 = -2;
    const SIGNALLED: i32 = 128;
    let options = if reap {
        libc::WEXITED
    } else {
        libc::WEXITED | libc::WNOWAIT
    };
    // SAFETY: all zeros are a valid `siginfo_t`. After a successful `waitid` it describes a child,
    // so `si_status` is set.
    let wait = || unsafe {
        let mut report: libc::siginfo_t = std::mem::zeroed();
        Errno::result(libc::waitid(
            libc::P_PID,
            pid as libc::id_t,
            &mut report,
            options,
        ))?;
        if report.si_code == libc::CLD_EXITED {
            Ok(report.si_status())
        } else {
            Ok(SIGNALLED + report.si_status())
        }
    };
    os::call(env, wait).unwrap_or(NOT_A_CHILD)
}

/// Implements `ProcessHandleImpl.Info.info0`. Sets the fields of `info` that `/proc` reveals, and
/// leaves the others as they are.
fn describe(env: Env, info: Obj, pid: i64) -> Result<()> {
    let (status, program, line, user) = env.blocking(|| {
        let owner = fs::metadata(format!("/proc/{pid}"))
            .ok()
            .map(|folder| Uid::from_raw(folder.uid()));
        (
            Status::of(pid),
            fs::read_link(format!("/proc/{pid}/exe"))
                .ok()
                .map(|path| path.to_string_lossy().into_owned()),
            fs::read(format!("/proc/{pid}/cmdline"))
                .map(|line| String::from_utf8_lossy(&line).into_owned()),
            owner.and_then(|owner| User::from_uid(owner).ok()?),
        )
    });
    if let Some(status) = status {
        info.set("startTime", status.started);
        info.set("totalTime", status.cpu_nanos);
    }
    if let Some(user) = user {
        info.set("user", env.string(&user.name)?);
    }
    let line = line.unwrap_or_default();
    if let [first, arguments @ ..] = &line.split_terminator('\0').collect::<Vec<_>>()[..] {
        info.set("command", env.string(program.as_deref().unwrap_or(first))?);
        info.set("arguments", env.strings(arguments)?);
    }
    Ok(())
}

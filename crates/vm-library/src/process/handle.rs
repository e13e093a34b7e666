//! `ProcessHandle`, from `/proc`. The library tells a process from a later one with its id by the time that it started.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, SysconfVar, Uid, User, sysconf};
use vm_interp::{Array, ClassNatives, Env, Obj, Result, natives};

use crate::os;

pub const NATIVES: &[ClassNatives] = natives! {
    "java/lang/ProcessHandleImpl" {
        "initNative" => crate::nothing,
        "getCurrentPid0" => |_: Env| i64::from(std::process::id()),
        "isAlive0" => |env: Env, pid: i64| env.blocking(|| Status::of(pid)).map_or(UNKNOWN, |status| status.started),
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

const UNKNOWN: i64 = -1;
/// Matches any time of starting, and any parent.
const ANY: i64 = 0;

struct Status {
    parent: i64,
    /// In milliseconds since 1970.
    started: i64,
    cpu_nanos: i64,
}

impl Status {
    fn of(pid: i64) -> Option<Status> {
        let clock = Clock::read()?;
        let line =
            String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
        // The second field is a name in brackets, with anything in it. The numbers are those of proc(5).
        let fields: Vec<_> = line.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<i64>().ok();
        Some(Status {
            parent: field(4)?,
            started: clock.boot_seconds * 1000 + field(22)? * 1000 / clock.ticks_per_second,
            cpu_nanos: (field(14)? + field(15)?) * (1_000_000_000 / clock.ticks_per_second),
        })
    }

    /// Only if the process is still the one that started then.
    fn of_same(pid: i64, started: i64) -> Option<Status> {
        Status::of(pid).filter(|status| started == ANY || status.started == started)
    }
}

/// What the kernel counts a process's times from, and in.
struct Clock {
    boot_seconds: i64,
    ticks_per_second: i64,
}

impl Clock {
    /// Read once: the time of boot shifts when the host's clock is set, and a process's start must not.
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

fn parent(env: Env, pid: i64, started: i64) -> i64 {
    env.blocking(|| Status::of_same(pid, started))
        .map_or(UNKNOWN, |status| status.parent)
}

/// Fills the arrays as far as they go, and returns how many there are.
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
        parents.inspect(|parents| parents.set(index, status.parent));
        starts.inspect(|starts| starts.set(index, status.started));
    }
    found.len() as i32
}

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

/// The exit status, as a shell would give it.
fn await_exit(env: Env, pid: i64, reap: bool) -> i32 {
    const NOT_A_CHILD: i32 = -2;
    const SIGNALLED: i32 = 128;
    let options = if reap {
        libc::WEXITED
    } else {
        libc::WEXITED | libc::WNOWAIT
    };
    // SAFETY: zeros are a valid report, and the one that the kernel writes of a child has a status.
    let wait = || unsafe {
        let mut report: libc::siginfo_t = std::mem::zeroed();
        Errno::result(libc::waitid(
            libc::P_PID,
            pid as libc::id_t,
            &mut report,
            options,
        ))?;
        Ok(report.si_status()
            + if report.si_code == libc::CLD_EXITED {
                0
            } else {
                SIGNALLED
            })
    };
    os::call(env, wait).unwrap_or(NOT_A_CHILD)
}

/// Fills in what can be known of a process.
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

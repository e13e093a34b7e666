//! Which system calls a sandboxed VM may make. Any other fails with `EACCES`, which Java reports as an `IOException`.

use std::collections::BTreeMap;

use anyhow::Result;
use libc::c_long;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// For each system call, the rules of which one must match. With no rule, every use matches.
type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

#[rustfmt::skip]
const ALLOWED: &[c_long] = {
    use libc::*;
    &[
        // Memory.
        SYS_brk, SYS_mmap, SYS_mprotect, SYS_mremap, SYS_munmap, SYS_madvise, SYS_mincore, SYS_msync, SYS_membarrier,
        SYS_memfd_create,
        // Threads.
        SYS_futex, SYS_sched_yield, SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_exit, SYS_exit_group,
        // Signals within the process.
        SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_signalfd4,
        SYS_restart_syscall,
        // Clocks, randomness, and facts about this process and this machine.
        SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday, SYS_getrandom,
        SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getrusage, SYS_getcwd,
        SYS_sched_getaffinity, SYS_getpriority, SYS_uname, SYS_sysinfo,
        // Descriptors that are open already, and new ones that lead nowhere else.
        SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_pwrite64, SYS_lseek, SYS_fstat, SYS_ftruncate,
        SYS_close, SYS_dup, SYS_dup3, SYS_pipe2, SYS_socketpair, SYS_eventfd2, SYS_ppoll, SYS_epoll_create1,
        SYS_epoll_ctl, SYS_epoll_pwait,
        #[cfg(target_arch = "x86_64")] SYS_dup2,
        #[cfg(target_arch = "x86_64")] SYS_pipe,
        #[cfg(target_arch = "x86_64")] SYS_poll,
        #[cfg(target_arch = "x86_64")] SYS_epoll_wait,
    ]
};

/// Their arguments lie in memory, where a filter cannot see them. Told that they do not exist, the C library falls
/// back on `clone` and `newfstatat`.
const ABSENT: [c_long; 2] = [libc::SYS_clone3, libc::SYS_statx];

/// Filters stack, and the strictest answer wins. So the last one allows what the others have dealt with.
pub(super) fn restrict(may_open: bool) -> Result<()> {
    use SeccompAction::{Allow, Errno, Trap};
    install(unconditional(&[libc::SYS_newfstatat]), Trap, Allow)?;
    install(unconditional(&ABSENT), Errno(libc::ENOSYS as u32), Allow)?;
    install(allowed(may_open)?, Allow, Errno(libc::EACCES as u32))
}

fn allowed(may_open: bool) -> Result<Rules> {
    use libc::*;
    let this_process = std::process::id() as c_int;
    let mut rules = unconditional(&[ALLOWED, &ABSENT, &[SYS_newfstatat]].concat());
    rules.extend([
        (SYS_clone, vec![masked(0, CLONE_THREAD, CLONE_THREAD)?]),
        (SYS_kill, one_of(0, &[this_process])?),
        (SYS_tgkill, one_of(0, &[this_process])?),
        (SYS_prlimit64, one_of(0, &[0])?),
        (SYS_prctl, one_of(0, &[PR_SET_NAME, PR_GET_NAME])?),
        // Not F_SETOWN or F_SETLEASE, which signal other processes, and not TIOCSTI, which types into the terminal.
        (SYS_fcntl, one_of(1, &[F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD, F_DUPFD_CLOEXEC, F_ADD_SEALS])?),
        (SYS_ioctl, one_of(1, &[TCGETS, TCGETS2, TIOCGWINSZ, FIONREAD, FIONBIO].map(|request| request as c_int))?),
    ]);
    if may_open {
        // Landlock checks neither O_PATH, which would reveal any file's metadata, nor (at first) O_TRUNC.
        rules.insert(SYS_openat, vec![masked(2, O_ACCMODE | O_CREAT | O_TRUNC | O_PATH, O_RDONLY)?]);
        rules.insert(SYS_getdents64, Vec::new());
    }
    Ok(rules)
}

fn unconditional(calls: &[c_long]) -> Rules {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

fn one_of(argument: u8, values: &[i32]) -> Result<Vec<SeccompRule>> {
    values.iter().map(|&value| masked(argument, !0, value)).collect()
}

fn masked(argument: u8, mask: i32, value: i32) -> Result<SeccompRule> {
    let comparison = SeccompCmpOp::MaskedEq(mask.cast_unsigned().into());
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value.cast_unsigned().into())?;
    Ok(SeccompRule::new(vec![condition])?)
}

fn install(rules: Rules, on_match: SeccompAction, otherwise: SeccompAction) -> Result<()> {
    let filter = SeccompFilter::new(rules, otherwise, on_match, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter_all_threads(&BpfProgram::try_from(filter)?)?)
}

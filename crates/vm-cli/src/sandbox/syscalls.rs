//! The seccomp filters, which decide the system calls that a sandboxed VM may make. Any other call
//! fails with `EACCES`, which Java reports as an `IOException`.

use std::collections::BTreeMap;

use anyhow::Result;
use libc::c_long;
use nix::fcntl::{FcntlArg, fcntl};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::traps::HANDLERS_MODE;
use super::{Descriptors, borrow};

/// Maps a system call's number to its rules. A call matches if any one of the rules does, or if the
/// list is empty.
type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

/// The system calls that are allowed with any arguments.
#[rustfmt::skip]
const ALLOWED: &[c_long] = {
    use libc::*;
    &[
        // Memory.
        SYS_brk, SYS_mprotect, SYS_mremap, SYS_munmap, SYS_madvise, SYS_mincore, SYS_msync,
        SYS_membarrier, SYS_memfd_create,
        // Threads.
        SYS_futex, SYS_sched_yield, SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_exit,
        SYS_exit_group,
        // Signals within the process.
        SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigtimedwait,
        SYS_sigaltstack, SYS_signalfd4, SYS_restart_syscall,
        // Clocks, randomness, and facts about this process and this machine.
        SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
        SYS_getrandom, SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
        SYS_getrusage, SYS_getcwd, SYS_sched_getaffinity, SYS_getpriority, SYS_uname, SYS_sysinfo,
        // Using open descriptors, and creating ones that reach nothing outside the process.
        SYS_fstat, SYS_close, SYS_pipe2, SYS_socketpair, SYS_eventfd2, SYS_ppoll,
        SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
        #[cfg(target_arch = "x86_64")] SYS_pipe,
        #[cfg(target_arch = "x86_64")] SYS_poll,
        #[cfg(target_arch = "x86_64")] SYS_epoll_wait,
    ]
};

/// The system calls that fail with `ENOSYS`, as if the kernel lacked them. Their arguments are in
/// memory, where a filter cannot inspect them. The C library then uses the older calls `clone` and
/// `newfstatat` instead.
const ABSENT: [c_long; 2] = [libc::SYS_clone3, libc::SYS_statx];

/// Installs three filters: one that raises `SIGSYS` for the calls that the `traps` module emulates,
/// one for the [`ABSENT`] calls, and the list of allowed calls. `may_open` says whether the class
/// path has files that must be opened on demand. The kernel runs every filter and takes the
/// strictest verdict, so the last filter must allow the calls that the first two deal with.
pub(super) fn restrict(descriptors: &Descriptors, may_open: bool) -> Result<()> {
    use SeccompAction::{Allow, Errno, Trap};
    let mut trapped = unconditional(&[libc::SYS_newfstatat]);
    if may_open {
        // Trap every `openat` call except those of the `SIGSYS` handler itself. The handler marks
        // its own calls by passing a special mode, which is argument 3.
        trapped.insert(libc::SYS_openat, vec![rule(none_of(3, &[HANDLERS_MODE]))?]);
    }

    install(trapped, Trap, Allow)?;
    install(unconditional(&ABSENT), Errno(libc::ENOSYS as u32), Allow)?;
    install(
        allowed(descriptors, may_open)?,
        Allow,
        Errno(libc::EACCES as u32),
    )
}

/// Returns the rules for every call that the last filter allows.
fn allowed(descriptors: &Descriptors, may_open: bool) -> Result<Rules> {
    use libc::*;
    let this_process = std::process::id() as c_int;
    let mut rules = unconditional(&[ALLOWED, &ABSENT, &[SYS_newfstatat]].concat());
    rules.extend([
        // `clone` may start a thread but not a process, and signals may go only to this process.
        (
            SYS_clone,
            vec![rule([masked(0, CLONE_THREAD, CLONE_THREAD)])?],
        ),
        (SYS_kill, one_of(0, &[this_process])?),
        (SYS_tgkill, one_of(0, &[this_process])?),
        // A limit may be read but not set: the process id (argument 0) must be 0, which means this
        // process, and the pointer to the new limit (argument 2) must be null.
        (SYS_prlimit64, vec![rule([equals(0, 0), is_zero(2)])?]),
        (SYS_prctl, one_of(0, &[PR_SET_NAME, PR_GET_NAME])?),
    ]);
    rules.extend(on_descriptors(descriptors)?);

    if may_open {
        // Files may be opened only for reading. Argument 2 holds the flags. Landlock, the kernel's
        // file access control, does not check `O_PATH`, which would reveal any file's metadata, and
        // its first version does not check `O_TRUNC`.
        rules.insert(
            SYS_openat,
            vec![rule([masked(
                2,
                O_ACCMODE | O_CREAT | O_TRUNC | O_PATH,
                O_RDONLY,
            )])?],
        );
        rules.insert(SYS_getdents64, Vec::new());
    }
    Ok(rules)
}

/// Returns the rules for the calls that take a descriptor.
///
/// An inherited descriptor may be a file that holds earlier results, or a terminal that is open in
/// both directions. An input may therefore only be read, and an output may only be written at its
/// current position. The filter recognises these descriptors by number. That is sound because the
/// rules also forbid duplicating them, except for stderr onto stdout, which are both outputs.
fn on_descriptors(descriptors: &Descriptors) -> Result<Rules> {
    use libc::*;
    let Descriptors { inputs, outputs } = descriptors;
    let inherited = descriptors.all();
    let is_writable = |&input: &c_int| {
        self::fcntl(borrow(input), FcntlArg::F_GETFL)
            .is_ok_and(|flags| flags & O_ACCMODE != O_RDONLY)
    };
    let writable: Vec<c_int> = inputs
        .iter()
        .copied()
        .filter(is_writable)
        .chain(outputs.iter().copied())
        .collect();
    // Allows a command of `fcntl` or `ioctl` only on descriptors that the process created itself.
    let on_own = |command| rule(none_of(0, &inherited).chain([equals(1, command)]));

    let mut rules = Rules::new();
    for call in [SYS_read, SYS_readv, SYS_pread64] {
        rules.insert(call, vec![rule(none_of(0, outputs))?]);
    }
    for call in [SYS_write, SYS_writev] {
        rules.insert(call, vec![rule(none_of(0, inputs))?]);
    }
    // The program may neither reposition nor map an inherited descriptor that is writable. It may
    // only ask for the position, which it does by seeking 0 bytes from the current one. Argument 3
    // of `mmap` is the flags, and argument 4 is the descriptor.
    rules.insert(
        SYS_lseek,
        vec![
            rule(none_of(0, &writable))?,
            rule([is_zero(1), equals(2, SEEK_CUR)])?,
        ],
    );
    rules.insert(
        SYS_mmap,
        vec![
            rule([masked(3, MAP_ANONYMOUS, MAP_ANONYMOUS)])?,
            rule(none_of(4, &writable))?,
        ],
    );

    // `minidvm call` may redirect the program's stdout to stderr.
    let copies = vec![
        rule(none_of(0, &inherited))?,
        rule([equals(0, STDERR_FILENO), equals(1, STDOUT_FILENO)])?,
    ];
    #[cfg(target_arch = "x86_64")]
    rules.insert(SYS_dup2, copies.clone());
    rules.insert(SYS_dup3, copies);
    rules.insert(SYS_dup, vec![rule(none_of(0, &inherited))?]);

    // These lists leave out `F_SETOWN` and `F_SETLEASE`, which can signal other processes, and
    // `TIOCSTI`, which types into the terminal.
    let mut commands = one_of(1, &[F_GETFD, F_SETFD, F_GETFL])?;
    commands.extend([on_own(F_SETFL)?, on_own(F_DUPFD)?, on_own(F_DUPFD_CLOEXEC)?]);
    rules.insert(SYS_fcntl, commands);
    let mut requests = one_of(
        1,
        &[TCGETS, TCGETS2, TIOCGWINSZ, FIONREAD].map(|request| request as c_int),
    )?;
    requests.push(on_own(FIONBIO as c_int)?);
    rules.insert(SYS_ioctl, requests);
    Ok(rules)
}

/// Returns rules that match `calls` whatever their arguments are.
fn unconditional(calls: &[c_long]) -> Rules {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

/// A test of one argument: its index, its width, the comparison, and the value to compare with.
type Test = (u8, SeccompCmpArgLen, SeccompCmpOp, u64);

/// Returns a rule that matches if all of `tests` pass.
fn rule(tests: impl IntoIterator<Item = Test>) -> Result<SeccompRule> {
    let condition = |(argument, width, comparison, value)| {
        SeccompCondition::new(argument, width, comparison, value)
    };
    Ok(SeccompRule::new(
        tests.into_iter().map(condition).collect::<Result<_, _>>()?,
    )?)
}

/// Returns rules that match if the argument at this index has one of `values`.
fn one_of(argument: u8, values: &[i32]) -> Result<Vec<SeccompRule>> {
    values
        .iter()
        .map(|&value| rule([equals(argument, value)]))
        .collect()
}

/// Returns tests that all pass if the argument at this index has none of `values`.
fn none_of(argument: u8, values: &[i32]) -> impl Iterator<Item = Test> {
    values
        .iter()
        .map(move |&value| test_of_int(argument, SeccompCmpOp::Ne, value))
}

fn equals(argument: u8, value: i32) -> Test {
    test_of_int(argument, SeccompCmpOp::Eq, value)
}

/// Tests whether `argument & mask == value`.
fn masked(argument: u8, mask: i32, value: i32) -> Test {
    test_of_int(
        argument,
        SeccompCmpOp::MaskedEq(mask.cast_unsigned().into()),
        value,
    )
}

/// Tests an argument of type `int`. The kernel ignores the upper 32 bits of its register, so the
/// filter must ignore them too.
fn test_of_int(argument: u8, comparison: SeccompCmpOp, value: i32) -> Test {
    (
        argument,
        SeccompCmpArgLen::Dword,
        comparison,
        value.cast_unsigned().into(),
    )
}

/// Tests whether a 64-bit argument, such as a pointer or a file offset, is zero.
fn is_zero(argument: u8) -> Test {
    (argument, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, 0)
}

/// Compiles one filter, and installs it on every thread.
fn install(rules: Rules, on_match: SeccompAction, otherwise: SeccompAction) -> Result<()> {
    let filter = SeccompFilter::new(
        rules,
        otherwise,
        on_match,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter_all_threads(
        &BpfProgram::try_from(filter)?,
    )?)
}

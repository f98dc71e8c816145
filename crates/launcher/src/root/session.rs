//! Answers one request. If that starts a worker, this process holds its PAM session until it ends.

use std::{
    ffi::CString,
    fs::{self, File},
    io::{self, Read, Write},
    net::Shutdown,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::{
            fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown},
            net::UnixStream,
            process::CommandExt,
        },
    },
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::{
        socket::{AddressFamily, SockFlag, SockType, UnixAddr, bind, socket},
        wait::{Id, WaitPidFlag, waitid},
    },
    unistd::{Pid, User, alarm, dup2_stdin, fchdir, initgroups, setsid},
};
use portico_launcher::protocol::{self, Admission, MAX_MESSAGE_BYTES, Refusal, Reply, Request};

use crate::{config::Config, log, pam::Pam, policy, sys};

/// The argument that leads to [`answer`].
pub const ANSWER: &str = "--answer";
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const USER_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const NOLOGIN_FILES: [&str; 2] = ["/run/nologin", "/etc/nologin"];
const MAX_NOLOGIN_CHARS: usize = 500;
const READ_DEADLINE_SECONDS: u32 = 5;
/// For a directory service or a PAM module that hangs.
const ANSWER_DEADLINE_SECONDS: u32 = 30;
/// A directory that is in trouble may deny an account once.
const REFUSALS_TO_END: usize = 2;

/// It wants the connection for its standard input.
pub fn answerer(file: &Path) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("portico-launcher").arg("--config").arg(file).arg(ANSWER);
    command.env_clear().env("PATH", SYSTEM_PATH).stdout(Stdio::null());
    command
}

struct Session {
    worker: Child,
    admission: Admission,
    _pam: Pam,
}

pub fn answer(file: &Path) -> Result<()> {
    // Whatever stops the listener must not reach the worker.
    setsid()?;
    let mut stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    dup2_stdin(File::open("/dev/null")?)?;
    // The alarm's signal ends this process, and the front takes a closed connection for a failure.
    alarm::set(READ_DEADLINE_SECONDS);
    let mut text = Vec::new();
    (&stream).take(MAX_MESSAGE_BYTES).read_to_end(&mut text)?;
    if text.is_empty() {
        return Ok(());
    }
    alarm::set(ANSWER_DEADLINE_SECONDS);
    let request: Request = serde_json::from_slice(&text).context("the request cannot be read")?;
    let mut session = None;
    let reply: Reply = grant(&request, file, &mut session).map_err(|error| {
        let refusal = error.downcast().unwrap_or_else(|error| Refusal::Failed(format!("{error:#}")));
        let (Request::Check { user } | Request::Start { user, .. }) = &request;
        log(if refusal.is_verdict() { "INFO" } else { "ERROR" }, user, format_args!("refused: {refusal}"));
        refusal
    });
    alarm::cancel();
    stream.write_all(&serde_json::to_vec(&reply)?).ok();
    drop(stream);
    session.map_or(Ok(()), |session| session.supervise(file))
}

fn grant(request: &Request, file: &Path, session: &mut Option<Session>) -> Result<Admission> {
    let (Request::Check { user: name } | Request::Start { user: name, .. }) = request;
    let config = Config::load(file)?;
    let front = config.front()?;
    let account = policy::admit(name, &config, &front)?;
    let (user, admission) = (&account.user, account.admission(&config)?);
    initgroups(&CString::new(user.name.as_str())?, user.gid)?;
    let mut pam = Pam::start(&config.pam_service, &user.name)?;
    // Closing a machine for maintenance says nothing about an account, and must not end what runs in its terminals.
    let closed = || NOLOGIN_FILES.iter().find_map(|path| fs::read(path).ok());
    let message = |text: Vec<u8>| String::from_utf8_lossy(&text).trim().chars().take(MAX_NOLOGIN_CHARS).collect();
    pam.check_account().map_err(|error| closed().map_or(error, |text| Refusal::Closed(message(text)).into()))?;
    let Request::Start { settings, .. } = request else { return Ok(admission) };

    let folder = enter_folder(&config)?;
    let turn = File::options().create(true).append(true).mode(0o600).open(format!("{}.lock", user.uid))?;
    turn.lock()?;
    if UnixStream::connect(account.socket_name()).is_ok() {
        return Ok(admission);
    }
    pam.open_session()?;
    // A module may have changed the working directory.
    fchdir(&folder)?;
    let mut worker = Command::new(&config.worker);
    worker.arg0("portico").arg(protocol::WORKER_COMMAND).current_dir("/");
    worker.env_clear().env("PATH", USER_PATH).envs(pam.environment());
    worker.env("HOME", &user.dir).env("SHELL", &user.shell).env("USER", &user.name).env("LOGNAME", &user.name);
    worker.env(protocol::FRONT_UID_VARIABLE, front.uid.to_string()).env(protocol::STAMP_VARIABLE, &admission.stamp);
    worker.env(protocol::SETTINGS_VARIABLE, settings);
    worker.stdin(bind_for(&front, &account.socket_name())?).stdout(Stdio::null()).stderr(Stdio::null());
    sys::close_all_on_exec()?;
    sys::run_as(&mut worker, user.uid, user.gid);
    let worker = worker.spawn().with_context(|| format!("{} could not be run", config.worker.display()))?;
    log("INFO", &user.name, format_args!("started worker {}", worker.id()));
    *session = Some(Session { worker, admission: admission.clone(), _pam: pam });
    Ok(Admission { has_new_worker: true, ..admission })
}

/// Makes the workers' folder the working directory, having checked on the open descriptor that only root can change it.
/// Names in it are then used without a path, so that nobody who can write further up can lead root elsewhere.
pub fn enter_folder(config: &Config) -> Result<File> {
    let path = config.workers();
    fs::create_dir(&path).ok();
    let open = File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(&path);
    let folder = open.with_context(|| format!("{} cannot be made", path.display()))?;
    let status = folder.metadata()?;
    ensure!(status.uid() == 0 && status.mode() & 0o022 == 0, "{} must be root's alone to write", path.display());
    fchdir(&folder)?;
    Ok(folder)
}

/// A socket that only the front can open. Nobody can connect before the worker listens.
fn bind_for(front: &User, name: &str) -> Result<OwnedFd> {
    fs::remove_file(name).ok();
    let bound = socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
    bind(bound.as_raw_fd(), &UnixAddr::new(name)?)?;
    fs::set_permissions(name, fs::Permissions::from_mode(0o600))?;
    chown(name, Some(front.uid.as_raw()), Some(0))?;
    Ok(bound)
}

impl Session {
    /// Waits for the worker, and ends it if its user loses the right to one. Its user could keep it from ending itself.
    fn supervise(mut self, file: &Path) -> Result<()> {
        let (pid, (running, exited)) = (Pid::from_raw(self.worker.id().cast_signed()), mpsc::channel::<()>());
        // It is left unreaped, so that its id is still its own if it has to be killed.
        thread::spawn(move || {
            while waitid(Id::Pid(pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) == Err(nix::Error::EINTR) {}
            drop(running);
        });
        let (user, mut pause, mut refusals) = (&self.admission.user, self.admission.recheck_seconds, 0);
        while exited.recv_timeout(Duration::from_secs(pause)) == Err(RecvTimeoutError::Timeout) {
            match check_afresh(user, file) {
                Ok(Ok(now)) if now.uid == self.admission.uid => (pause, refusals) = (now.recheck_seconds, 0),
                Ok(Err(refusal)) if !refusal.is_verdict() => {}
                Err(_) => {}
                Ok(_) => refusals += 1,
            }
            if refusals >= REFUSALS_TO_END {
                log("WARN", user, "ending the worker of an account that may no longer sign in");
                self.worker.kill()?;
                break;
            }
        }
        log("INFO", user, format_args!("worker {pid} ended with {}", self.worker.wait()?));
        Ok(())
    }
}

/// In a new process, since name services and PAM modules keep what they have once read.
fn check_afresh(user: &str, file: &Path) -> Result<Reply> {
    let (mut ours, theirs) = UnixStream::pair()?;
    ours.write_all(&serde_json::to_vec(&Request::Check { user: user.to_owned() })?)?;
    ours.shutdown(Shutdown::Write)?;
    answerer(file).stdin(OwnedFd::from(theirs)).status()?;
    Ok(serde_json::from_reader(io::BufReader::new(ours))?)
}

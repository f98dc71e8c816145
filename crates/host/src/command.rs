//! Runs a program to its end, under a deadline.

use std::{
    io,
    process::{Output, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::timeout,
};

const MAX_OUTPUT_BYTES: u64 = 256 << 20;
/// How long to go on reading after the program has exited. Something that it left running may hold its pipes for ever.
const DRAIN: Duration = Duration::from_millis(250);

/// At the deadline the program and its children are killed, and the error is [`io::ErrorKind::TimedOut`].
pub async fn run(mut command: Command, input: &[u8], deadline: Duration) -> io::Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
    let mut child = command.spawn()?;
    let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let finished = {
        let feed = async {
            // A program may exit without reading its input.
            if let Some(mut stdin) = stdin {
                stdin.write_all(input).await.ok();
            }
        };
        let mut talk = std::pin::pin!(async { tokio::join!(feed, drain(out, &mut stdout), drain(err, &mut stderr)) });
        let finish = async {
            tokio::select! {
                _ = &mut talk => child.wait().await,
                status = child.wait() => {
                    timeout(DRAIN, talk).await.ok();
                    status
                }
            }
        };
        timeout(deadline, finish).await
    };
    let Ok(status) = finished else {
        if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process_group(group, Signal::KILL).ok();
        }
        return Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {} s", deadline.as_secs())));
    };
    Ok(Output { status: status?, stdout, stderr })
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) {
    let Some(pipe) = pipe else { return };
    let mut pipe = pipe.take(MAX_OUTPUT_BYTES);
    while pipe.read_buf(into).await.is_ok_and(|read| read > 0) {}
}

/// Splits output at each occurrence of a separator, which must not be empty.
pub fn split<'a>(bytes: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
    let ends = memchr::memmem::find_iter(bytes, separator).chain([bytes.len()]);
    ends.scan(0, |start, end| Some(&bytes[std::mem::replace(start, end + separator.len())..end])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn shell(script: &str, deadline: Duration) -> io::Result<Output> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        run(command, b"in", deadline).await
    }

    #[tokio::test]
    async fn a_child_left_holding_the_pipe_does_not_hold_up_the_answer() {
        let output = shell("cat; while echo >&2; do sleep 0.1; done &", Duration::from_secs(60)).await.unwrap();
        assert_eq!(output.stdout, b"in");
    }

    #[tokio::test]
    async fn a_program_that_hangs_is_timed_out() {
        let error = shell("sleep 600", Duration::from_millis(50)).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }
}

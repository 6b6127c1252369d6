//! Stdin and stdout. Harnesses give pipes or socket pairs, which the runtime polls itself; tokio's
//! own stdio would cost two thread hops a line.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::TryStreamExt;
use hubbub_server::mcp::UNREADABLE;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio_util::io::StreamReader;
use tokio_util::sync::CancellationToken;

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Stdin, which cancels `ended` at its end. A last line needs no line end.
pub fn input(ended: CancellationToken) -> io::Result<impl AsyncRead + Send + Unpin> {
    let lines = crate::lines(stdin()?).map_err(io::Error::other);
    Ok(StreamReader::new(lines.map_ok(|line| answerable(line.into()))).chain(End(ended)))
}

/// JavaScript writes half of a surrogate pair when it cuts an emoji. rmcp would skip that request
/// in silence, and the harness would wait for ever, so it becomes one that is refused.
fn answerable(mut line: Vec<u8>) -> io::Cursor<Vec<u8>> {
    #[derive(Deserialize)]
    struct Request {
        id: Value,
    }
    if line.windows(3).any(|part| part.eq_ignore_ascii_case(br"\ud"))
        && let Err(why) = serde_json::from_slice::<Value>(&line)
        && let Ok(Request { id }) = serde_json::from_slice(&line)
    {
        let params = json!({"why": why.to_string()});
        line = json!({"jsonrpc": "2.0", "id": id, "method": UNREADABLE, "params": params})
            .to_string()
            .into();
    }
    line.push(b'\n');
    io::Cursor::new(line)
}

struct End(CancellationToken);

impl AsyncRead for End {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.0.cancel();
        Poll::Ready(Ok(()))
    }
}

fn stdin() -> io::Result<Input> {
    #[cfg(unix)]
    match unix::classify(io::stdin())? {
        unix::Stream::Pipe(file) => return Ok(Box::new(unix::Receiver::from_file(file)?)),
        unix::Stream::Socket(socket) => return Ok(Box::new(socket)),
        unix::Stream::Other => {}
    }
    Ok(Box::new(tokio::io::stdin()))
}

pub fn output() -> io::Result<Output> {
    #[cfg(unix)]
    match unix::classify(io::stdout())? {
        unix::Stream::Pipe(file) => return Ok(Box::new(unix::Sender::from_file(file)?)),
        unix::Stream::Socket(socket) => return Ok(Box::new(socket)),
        unix::Stream::Other => {}
    }
    Ok(Box::new(tokio::io::stdout()))
}

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::fs::FileTypeExt;

    use tokio::net::UnixStream;
    pub use tokio::net::unix::pipe::{Receiver, Sender};

    pub enum Stream {
        Pipe(File),
        Socket(UnixStream),
        Other,
    }

    pub fn classify(stream: impl AsFd) -> io::Result<Stream> {
        let file = File::from(stream.as_fd().try_clone_to_owned()?);
        let kind = file.metadata()?.file_type();
        if kind.is_socket() {
            let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
            socket.set_nonblocking(true)?;
            return UnixStream::from_std(socket).map(Stream::Socket);
        }
        Ok(if kind.is_fifo() { Stream::Pipe(file) } else { Stream::Other })
    }
}

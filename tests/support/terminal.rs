//! `hubbub` in a pseudo-terminal, whose output an emulator turns into a screen.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::{Child, ExitStatus};
use std::sync::{Arc, Mutex};

use pty_process::Size;
use pty_process::blocking::{Command, Pty};
use vt100::{Callbacks, Parser, Screen};

use super::{Shell, until_some};

pub const UP: &str = "\u{1b}[A";
pub const DOWN: &str = "\u{1b}[B";
pub const RIGHT: &str = "\u{1b}[C";
/// In the spelling that cannot be taken for Alt with the next key.
pub const ESCAPE: &str = "\u{1b}[27u";

/// What was asked of the terminal besides drawing.
#[derive(Debug, Clone, Default)]
pub struct Requests {
    pub clipboard: Vec<String>,
    /// Bells, titles and whatever the emulator does not know.
    pub others: Vec<String>,
}

impl Callbacks for Requests {
    fn copy_to_clipboard(&mut self, _: &mut Screen, _: &[u8], base64: &[u8]) {
        let bytes = data_encoding::BASE64.decode(base64).unwrap_or_default();
        self.clipboard.push(String::from_utf8_lossy(&bytes).into_owned());
    }

    fn audible_bell(&mut self, _: &mut Screen) {
        self.others.push("a bell".to_owned());
    }

    fn set_window_title(&mut self, _: &mut Screen, _: &[u8]) {
        self.others.push("a title".to_owned());
    }

    fn unhandled_control(&mut self, _: &mut Screen, byte: u8) {
        self.others.push(format!("the control {byte}"));
    }

    fn unhandled_osc(&mut self, _: &mut Screen, parts: &[&[u8]]) {
        self.others.push(format!("the command {parts:?}"));
    }
}

pub struct Terminal {
    child: Child,
    pty: Arc<Pty>,
    emulator: Arc<Mutex<Parser<Requests>>>,
    _shell: Shell,
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).unwrap()
}

impl Terminal {
    /// 30 lines of 120 columns.
    pub fn run(shell: &Shell, arguments: &[&str]) -> Self {
        let (pty, other_end) = pty_process::blocking::open().unwrap();
        pty.resize(Size::new(30, 120)).unwrap();
        let child = Command::from(shell.command(arguments)).spawn(other_end).unwrap();
        let emulator = Parser::new_with_callbacks(cells(30), cells(120), 0, Requests::default());
        let (pty, emulator) = (Arc::new(pty), Arc::new(Mutex::new(emulator)));
        let (output, fed) = (pty.clone(), emulator.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = (&*output).read(&mut buffer) {
                fed.lock().unwrap().process(&buffer[..count]);
            }
        });
        Self { child, pty, emulator, _shell: shell.clone() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn press(&self, keys: &str) -> &Self {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn paste(&self, text: &str) -> &Self {
        assert!(self.screen().bracketed_paste());
        self.press(&format!("\u{1b}[200~{text}\u{1b}[201~"))
    }

    pub fn resize(&self, lines: u16, columns: u16) {
        self.emulator.lock().unwrap().screen_mut().set_size(cells(lines), cells(columns));
        self.pty.resize(Size::new(lines, columns)).unwrap();
    }

    pub fn screen(&self) -> Screen {
        self.emulator.lock().unwrap().screen().clone()
    }

    pub fn requests(&self) -> Requests {
        self.emulator.lock().unwrap().callbacks().clone()
    }

    /// Waits until the screen's text is as wanted, and returns it.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        until_some(what, || Some(self.text()).filter(|text| holds(text)))
    }

    #[track_caller]
    pub fn shows(&self, texts: &[&str]) -> String {
        self.until(&format!("it shows {texts:?}"), |all| texts.iter().all(|it| all.contains(it)))
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        until_some("the command ends", || self.child.try_wait().unwrap())
    }

    fn text(&self) -> String {
        self.screen().rows(0, u16::MAX).collect::<Vec<_>>().join("\n")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() && !self.emulator.is_poisoned() {
            eprintln!("---- the screen ----\n{}", self.text());
        }
    }
}

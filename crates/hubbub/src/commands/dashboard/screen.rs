//! The terminal, which is given back as it was however the dashboard ends.

use std::io::{self, IsTerminal, stdin, stdout};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use crossterm::execute;
use hubbub_model::Error;
use ratatui::style::Color;
use ratatui::{DefaultTerminal, Frame};
use tokio::sync::mpsc::Sender;

use super::app::Event;
use crate::terminal;

pub fn require_terminal() -> hubbub_model::Result<()> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    if stdin().is_terminal() && stdout().is_terminal() && !is_dumb {
        return Ok(());
    }
    Err(Error::invalid_argument(
        "The dashboard needs a terminal. Over ssh, pass -t. In a script, use `hubbub tail`.",
    ))
}

pub struct Screen {
    terminal: DefaultTerminal,
    has_colour: bool,
}

impl Screen {
    /// From now on, keys and resizes go to `events`.
    pub fn take(events: Sender<Event>) -> io::Result<Self> {
        let screen = Self { terminal: ratatui::try_init()?, has_colour: terminal::allows_colour() };
        // Pasted text must not be taken for keys. An old Windows console cannot tell them apart.
        let _ = execute!(stdout(), EnableBracketedPaste);
        std::thread::spawn(move || {
            while events.blocking_send(event::read().map_or(Event::Stop, Event::Input)).is_ok() {}
        });
        Ok(screen)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.terminal.draw(|frame| {
            draw(frame);
            // crossterm's own way with NO_COLOR also drops bold and reverse video.
            if !self.has_colour {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        })?;
        Ok(())
    }

    /// Makes the next frame paint every cell.
    pub fn forget(&mut self) -> io::Result<()> {
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())
    }

    /// By OSC 52, which also works over ssh.
    pub fn copy(&self, text: &str) -> io::Result<()> {
        execute!(stdout(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(stdout(), DisableBracketedPaste);
        let _ = ratatui::try_restore();
    }
}

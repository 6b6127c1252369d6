//! The app and its view, with no terminal and no node.

use crossterm::event::{Event as Input, KeyCode};
use hubbub_client::{Credentials, NodeUrls};
use hubbub_model::catalog::is_active;
use hubbub_model::{Error, Moment, Name, Row, json_bytes};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use serde_json::{from_value, json};
use unicode_width::UnicodeWidthStr;

use super::app::{App, Dialog, Effect, Event};
use super::feed::News;
use super::job::{Done, Job, Login};
use super::log::{BYTES_MAX, Log, ROWS_MAX};
use super::view::{self, text};

const HOSTILE: &str = "[a 界😀\u{301}\u{202e}\u{2066}\u{9b}\\x1b\\x07\\t\\r\\n]{0,90}";

fn row(seq: u64, body: &str) -> Row {
    Row::new(seq, Moment(0), Name::MAIN, "default:kim".into(), body.into())
}

fn app() -> App {
    let credentials = Credentials { nodes: NodeUrls::default(), token: "t".parse().unwrap() };
    let login = Login::new(credentials, false).unwrap();
    App::new(Some(login), NodeUrls::default(), Some(Name::DEFAULT), None)
}

/// Gives news as the newest feed would.
fn tell(app: &mut App, news: News) {
    let epoch = app.effects.iter().rev().find_map(|effect| match effect {
        Effect::Watch(.., epoch) => Some(*epoch),
        _ => None,
    });
    app.update(Event::News(epoch.unwrap(), news));
}

fn press(app: &mut App, keys: &str) {
    for letter in keys.chars() {
        let code = match letter {
            '\r' => KeyCode::Enter,
            '\u{1b}' => KeyCode::Esc,
            _ => KeyCode::Char(letter),
        };
        app.update(Event::Input(Input::Key(code.into())));
    }
}

/// The body and the key of each send that was asked for.
fn sends(app: &App) -> Vec<(&str, &str)> {
    let sends = app.effects.iter().filter_map(|effect| match effect {
        Effect::Run(Job::Send(message, key)) => Some((message.body.as_str(), key.as_str())),
        _ => None,
    });
    sends.collect()
}

fn drawn(app: &mut App, (width, height): (u16, u16)) -> Buffer {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view::draw(frame, app)).unwrap().buffer.clone()
}

fn fill(app: &mut App, text: &str) {
    let (at, name) = ("2027-01-01T00:00:00Z", format!("default:{text}"));
    let rooms = json!([{"room": "main", "topic": text, "members": 1, "last_seq": 1}]);
    let peers = json!([{"agent": name, "online": true, "last_seen": at, "role": text,
        "status": text, "harness": text, "unread": 1, "reserved": [text]}]);
    let tasks = json!([{"task_id": "t1", "state": "review", "subject": text, "room": "main",
        "asker": name, "holder": name, "reviewer": name, "updated_at": at}]);
    let rows = (1..4).map(|seq| {
        json!({"seq": seq, "at": at, "room": "main", "from": name, "act": "ask", "task_id": "t1",
            "assignee": name, "audience": [name, text], "subject": text, "subject_ref": text,
            "refs": [text], "tags": [text], "body": text.repeat(seq * seq)})
    });
    let (rooms, peers) = (from_value(rooms).unwrap(), from_value(peers).unwrap());
    tell(app, News::Survey { rooms, peers, tasks: from_value(tasks).unwrap() });
    tell(app, News::Rows { rows: from_value(rows.collect()).unwrap(), are_fresh: true });
    tell(app, News::Trouble(Error::unavailable(text)));
}

proptest! {
    #![proptest_config(Config {
        cases: 48, rng_seed: RngSeed::Fixed(7801), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn no_text_key_or_size_puts_an_active_character_on_the_screen(
        text in HOSTILE,
        keys in "[123kjgGlh#pfmrdtAn?cL\\r\\x1b]{12}",
        size in prop_oneof![(0..30u16, 0..9u16), (30..140u16, 9..24u16)],
    ) {
        let mut app = app();
        for key in keys.chars() {
            fill(&mut app, &text);
            press(&mut app, &key.to_string());
            if app.typed_ahead.is_some() {
                let read = Done::Read(text.clone(), vec![row(1, &text)], text.clone());
                let failed = Err(anyhow::Error::msg(text.clone()));
                app.update(Event::Finished(if size.0 % 2 == 0 { Ok(read) } else { failed }));
            } else {
                app.update(Event::Input(Input::Paste(text.clone())));
            }
            for cell in drawn(&mut app, size).content {
                prop_assert!(!cell.symbol().contains(is_active), "{:?}", cell.symbol());
            }
        }
    }

    #[test]
    fn fitted_text_is_within_its_width_and_wrapping_loses_none(
        line in "[a 界😀\u{301}]{0,60}",
        width in 2..30usize,
    ) {
        let visible = |text: &str| text.replace(' ', "");
        prop_assert!(text::clipped(&line, width).width() <= width);
        for lines in [text::wrapped(&line, width).collect(), text::folded(&line, 0, width).0] {
            prop_assert!(lines.iter().all(|line| line.width() <= width), "{lines:?}");
            prop_assert_eq!(visible(&lines.concat()), visible(&line));
        }
    }
}

#[test]
fn the_log_keeps_its_newest_rows_within_both_bounds() {
    for (count, body) in [(3 * ROWS_MAX as u64, "short".to_owned()), (50, "x".repeat(60_000))] {
        let mut log = Log::default();
        log.add((1..=count).map(|seq| row(seq, &body)).collect(), true);
        let bytes: usize = log.rows.iter().map(|row| json_bytes(&**row)).sum();
        assert!(log.rows.len() <= ROWS_MAX && bytes <= BYTES_MAX);
        assert!(log.rows.iter().map(|row| row.seq).eq(count + 1 - log.rows.len() as u64..=count));
    }
}

#[test]
fn a_selected_row_outlives_the_window_and_stays_on_the_screen() {
    let mut app = app();
    let rows = |seqs: std::ops::Range<u64>| seqs.map(|seq| row(seq, &format!("<{seq}>"))).collect();
    tell(&mut app, News::Rows { rows: rows(1..40), are_fresh: true });
    press(&mut app, "k");
    tell(&mut app, News::Rows { rows: rows(40..2040), are_fresh: false });
    for (keys, shown) in
        [("", "<39>"), ("", "2000 new"), ("g", "<1>"), ("jjjjjjjj", "<9>"), ("G", "<2039>")]
    {
        press(&mut app, keys);
        let screen: String =
            drawn(&mut app, (60, 12)).content.iter().map(|it| it.symbol()).collect();
        assert!(screen.contains(shown), "{shown} is not in {screen}");
    }
}

#[test]
fn a_failed_send_keeps_its_text_and_its_key_until_the_text_changes() {
    let mut app = app();
    for keys in ["mhi\rtyped ahead", "\r", "!\r"] {
        press(&mut app, keys);
        app.update(Event::Finished(Err(Error::outcome_unknown("lost").into())));
    }
    let [first, again, edited] = sends(&app)[..] else { panic!("{:?}", sends(&app)) };
    assert!(first == again && first.0 == "hi" && edited.0 == "hi!" && edited.1 != first.1);
}

#[test]
fn a_direct_message_to_nobody_is_not_sent_to_everybody() {
    let mut app = app();
    press(&mut app, "d , \rsecret\r");
    assert!(sends(&app).is_empty());
    assert!(matches!(&app.dialog, Some(Dialog::Form(form)) if form.error.is_some()));
}

#[test]
fn a_paste_is_never_a_command_and_old_news_is_dropped() {
    let mut app = app();
    app.update(Event::Input(Input::Paste("a\rq".into())));
    assert_eq!(app.effects.len(), 1);
    app.enter_room(Some(Name::MAIN));
    app.update(Event::News(1, News::Rows { rows: vec![row(1, "elsewhere")], are_fresh: true }));
    assert!(app.log.rows.is_empty());
}

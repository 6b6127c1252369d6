//! `hubbub peers` and `hubbub rooms`.

use hubbub_model::Name;
use hubbub_model::ops::{ListPeers, ListRooms};
use hubbub_model::suggest::listed;

use super::{AsAgent, Format, LONG_PAGE};
use crate::terminal::{local_time, or_dash, yes_no};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubbub peers\n  hubbub peers --room review --json")]
pub struct Peers {
    /// Only this room's members
    #[arg(long)]
    room: Option<Name>,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn peers(Peers { room, speaker, format }: Peers) -> anyhow::Result<()> {
    let page = |cursor| ListPeers { room: room.clone(), limit: LONG_PAGE, cursor };
    let peers = speaker.connect()?.list(page, |page| (page.peers, page.more)).await?;
    let headings =
        ["AGENT", "ONLINE", "LAST SEEN", "UNREAD", "HARNESS", "ROLE", "STATUS", "RESERVED"];
    format.print_list(("peers", &peers), headings, |peer| {
        [
            peer.agent.clone(),
            yes_no(peer.online),
            local_time(peer.last_seen),
            peer.unread.to_string(),
            or_dash(peer.harness.as_ref()),
            or_dash(peer.role.as_ref()),
            or_dash(peer.status.as_ref()),
            or_dash(Some(listed(&peer.reserved)).filter(|paths| !paths.is_empty())),
        ]
    })
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  hubbub rooms --project demo")]
pub struct Rooms {
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn rooms(Rooms { speaker, format }: Rooms) -> anyhow::Result<()> {
    let page = |cursor| ListRooms { limit: LONG_PAGE, cursor };
    let rooms = speaker.connect()?.list(page, |page| (page.rooms, page.more)).await?;
    format.print_list(("rooms", &rooms), ["ROOM", "MEMBERS", "LAST SEQ", "TOPIC"], |room| {
        let (members, last_seq) = (room.members.to_string(), room.last_seq.to_string());
        [room.room.to_string(), members, last_seq, or_dash(room.topic.as_ref())]
    })
}

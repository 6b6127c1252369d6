//! A project's rooms.

use hubbub_model::ops::{CreateRoom, ListRooms, RoomInfo, Rooms};
use hubbub_model::{CursorKind, Limits, Result};

use super::{Call, Perform};
use crate::request::Ask;

impl Perform for CreateRoom {
    async fn perform(self, call: Call<'_>) -> Result<RoomInfo> {
        Limits::check_label("topic", self.topic.as_deref())?;
        call.write(self, Ask::CreateRoom).await
    }
}

impl Perform for ListRooms {
    async fn perform(self, call: Call<'_>) -> Result<Rooms> {
        let target = call.target().await?;
        let list = (target.project.id, CursorKind::Rooms);
        let (first_id, limit) = call.list_page(list, self.cursor.as_deref(), self.limit)?;
        call.read(target, Ask::Rooms { first_id, limit }).await
    }
}

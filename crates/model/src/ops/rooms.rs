//! A project's rooms.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::More;
use crate::Name;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListRooms {
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rooms {
    pub rooms: Vec<RoomInfo>,
    #[serde(flatten)]
    pub more: More,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CreateRoom {
    pub room: Name,
    pub topic: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RoomInfo {
    pub room: Name,
    pub topic: Option<String>,
    /// How many agents are in it. list_peers names them.
    pub members: u64,
    /// The newest row that the whole project may read, or 0.
    pub last_seq: u64,
}

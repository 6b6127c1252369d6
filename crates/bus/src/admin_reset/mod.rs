//! Replacing a lost admin token. Whoever asks makes the new token, and gives a node a [`Ticket`]
//! with its hash, so neither the token nor the cluster secret travels. A ticket comes over HTTP or
//! through the node's data [`folder`]. It must be signed with the cluster secret, unless a lone
//! node finds it in its folder.

pub mod folder;

use std::time::Duration;

use data_encoding::BASE32_DNSSEC;
use hubbub_cluster::{GroupId, Secret};
use hubbub_model::ops::Revoked;
use hubbub_model::{Error, Moment, Result};
use hubbub_store::codec;
use hubbub_store::control::{Command, TokenHash};
use ring::hmac;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use crate::admin_token::secret_from;
use crate::node::Node;
use crate::request::Request;
use crate::{Bus, ClusterOptions, now};

/// How far a ticket's time may be from the node's. A recorded one is soon of no use anywhere.
const CLOCK_GAP_MAX: Duration = Duration::from_secs(10 * 60);
/// Names a ticket's format, since a stopped node may be upgraded before it reads one.
const FORMAT_PREFIX: &str = "reset1_";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    claim: (TokenHash, Moment),
    signature: Option<Vec<u8>>,
}

impl Ticket {
    /// A new token, and the ticket that makes it the admin's. Blocks.
    pub fn issue(cluster_secret: Option<&str>) -> (String, Self) {
        let token = secret_from(rand::random());
        let claim = (TokenHash::of(&token), now());
        let sign = |secret| hmac::sign(&key(secret), &codec::encode(&claim)).as_ref().to_vec();
        (token, Self { claim, signature: cluster_secret.map(sign) })
    }

    /// One word, fit for a header.
    pub fn text(&self) -> String {
        format!("{FORMAT_PREFIX}{}", BASE32_DNSSEC.encode(&codec::encode(self)))
    }

    fn parse(text: &[u8]) -> Result<Self> {
        let encoded = text.strip_prefix(FORMAT_PREFIX.as_bytes());
        let bytes = encoded.and_then(|encoded| BASE32_DNSSEC.decode(encoded).ok());
        let ticket = bytes.and_then(|bytes| codec::decode(&bytes).ok());
        ticket.ok_or_else(|| Error::unauthenticated("Use `hubbub token reset-admin` for this."))
    }
}

fn key(cluster_secret: &str) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, &Secret::stretch(cluster_secret).derive("admin reset"))
}

/// What a node checks tickets with.
pub(crate) struct Warden {
    cluster_secret: String,
    key: OnceCell<hmac::Key>,
    is_lone: bool,
}

impl Warden {
    pub fn new(ClusterOptions { peering, .. }: &ClusterOptions) -> Self {
        Self {
            cluster_secret: peering.as_ref().map(|it| it.secret.clone()).unwrap_or_default(),
            key: OnceCell::new(),
            is_lone: peering.as_ref().is_none_or(|it| it.seeds.is_empty()),
        }
    }

    async fn check(&self, Ticket { claim, signature }: &Ticket) -> Result<()> {
        if self.cluster_secret.is_empty() {
            return Err(Error::unauthenticated(
                "This node has no cluster secret. Run `hubbub token reset-admin --data-dir FOLDER` \
                 on its machine.",
            ));
        }
        let secret = self.cluster_secret.clone();
        let key = self.key.get_or_try_init(|| spawn_blocking(move || key(&secret))).await;
        let key = key.map_err(|_| Error::unavailable("This node is stopping. Retry."))?;
        let signature = signature.as_deref().unwrap_or_default();
        hmac::verify(key, &codec::encode(claim), signature).map_err(|_| {
            Error::unauthenticated("Set HUBBUB_CLUSTER_SECRET to this cluster's secret.")
        })?;
        let (at, now) = (claim.1, now());
        if at.since(now).max(now.since(at)) > CLOCK_GAP_MAX {
            return Err(Error::invalid_argument(format!(
                "The reset was made at {at}, and the node's clock says {now}. Set the clocks, and \
                 try again."
            )));
        }
        Ok(())
    }
}

impl Node {
    async fn reset_admin(&self, ticket: Ticket) -> Result<Revoked> {
        let (once, _in_flight) = self.once(GroupId::CONTROL, None, None);
        let request = Request::Control(once, Command::ResetAdmin(ticket.claim.0));
        let ended: Revoked = self.write(GroupId::CONTROL, &request).await?;
        tracing::warn!(
            target: "hubbub::audit", revoked = ?ended.revoked, "the admin token was reset"
        );
        let _ = self.catch_up().await;
        Ok(ended)
    }
}

impl Bus {
    /// Takes the [text](Ticket::text) of a signed ticket, and ends every other admin token.
    pub async fn reset_admin(&self, ticket: &str) -> Result<Revoked> {
        let (node, ticket) = (&self.0.node, Ticket::parse(ticket.as_bytes())?);
        node.warden.check(&ticket).await?;
        node.reset_admin(ticket).await
    }
}

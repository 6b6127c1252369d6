//! The actors of one kind in one project: started on first use, stopped when idle, and replaced
//! when they fail.

use std::collections::HashMap;
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hubbub_cluster::Refusal;
use parking_lot::Mutex;
use ractor::{Actor, ActorProcessingErr, ActorRef, ActorRuntime, ActorStatus};

use crate::leader::Site;

/// What one kind of actor does.
pub trait Behavior: Sized + Send + 'static {
    type Id: Copy + Eq + Hash + Send + 'static;
    /// Each holds a permit from [`Site::admit`], which bounds the mailbox.
    type Work: Send + 'static;

    fn new(site: Arc<Site>, id: Self::Id) -> Self;
    fn work(&mut self, work: Self::Work) -> impl Future<Output = ()> + Send;
    /// Something may have changed. Many nudges arrive as one.
    fn nudged(&mut self) -> impl Future<Output = ()> + Send;
}

pub struct Child<B: Behavior> {
    actor: ActorRef<Message<B::Work>>,
    is_nudged: Arc<AtomicBool>,
}

enum Message<W> {
    Work(W),
    Nudge,
    #[cfg(test)]
    Panic,
}

impl<B: Behavior> Child<B> {
    /// If the actor has stopped, the work is dropped, and with it the channel for its reply.
    pub fn send(&self, work: B::Work) {
        let _ = self.actor.send_message(Message::Work(work));
    }

    #[cfg(test)]
    pub fn panic(&self) {
        let _ = self.actor.send_message(Message::Panic);
    }

    pub fn nudge(&self) {
        if !self.is_nudged.swap(true, Ordering::AcqRel) {
            let _ = self.actor.send_message(Message::Nudge);
        }
    }
}

struct Host<B>(Arc<AtomicBool>, PhantomData<fn() -> B>);

impl<B: Behavior> Actor for Host<B> {
    type Msg = Message<B::Work>;
    type State = B;
    type Arguments = (Arc<Site>, B::Id);

    async fn pre_start(
        &self,
        _: ActorRef<Self::Msg>,
        (site, id): Self::Arguments,
    ) -> Result<B, ActorProcessingErr> {
        Ok(B::new(site, id))
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        behavior: &mut B,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Work(work) => behavior.work(work).await,
            #[cfg(test)]
            Message::Panic => panic!("as a test asked"),
            Message::Nudge => {
                self.0.swap(false, Ordering::AcqRel);
                behavior.nudged().await;
            }
        }
        Ok(())
    }
}

pub struct Children<B: Behavior>(Mutex<HashMap<B::Id, Slot<B>>>);

struct Slot<B: Behavior> {
    child: Arc<Child<B>>,
    was_used: bool,
}

impl<B: Behavior> Default for Children<B> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<B: Behavior> Children<B> {
    pub fn get_or_start(&self, site: &Arc<Site>, id: B::Id) -> Result<Arc<Child<B>>, Refusal> {
        let mut slots = self.0.lock();
        let is_alive = |slot: &&mut Slot<B>| slot.child.actor.get_status() < ActorStatus::Draining;
        if let Some(slot) = slots.get_mut(&id).filter(is_alive) {
            slot.was_used = true;
            return Ok(slot.child.clone());
        }
        if site.closed.is_cancelled() {
            return Err(Refusal::NotLeader);
        }
        let is_nudged = Arc::<AtomicBool>::default();
        let host = Host::<B>(is_nudged.clone(), PhantomData);
        // Unnamed, because ractor's names are global and a process may run several nodes.
        let spawned = ActorRuntime::spawn_linked_instant(
            None,
            host,
            (site.clone(), id),
            site.supervisor.clone(),
        );
        let child =
            Arc::new(Child { actor: spawned.map_err(|_| Refusal::NotLeader)?.0, is_nudged });
        slots.insert(id, Slot { child: child.clone(), was_used: true });
        Ok(child)
    }

    /// Stops those that were not used since the last call and are not `is_busy`.
    pub fn stop_idle(&self, is_busy: impl Fn(B::Id) -> bool) {
        self.0.lock().retain(|id, slot| {
            let stays = std::mem::take(&mut slot.was_used) || is_busy(*id);
            if !stays {
                slot.child.actor.stop(None);
            }
            stays
        });
    }

    pub fn stop_all(&self) {
        self.0.lock().drain().for_each(|(_, slot)| slot.child.actor.stop(None));
    }
}

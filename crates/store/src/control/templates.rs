//! Each account's persona definitions: a log of their states, and the latest of each.

use std::collections::{BTreeMap, HashMap};
use std::io;

use hubbub_model::ops::{PersonaKind, Template, TemplateSet};
use hubbub_model::{AccountId, Error, Name, Result};

use crate::keys::table;
use crate::table::{Captured, Changes, Table};

const PER_ACCOUNT_MAX: usize = 100;

#[derive(Debug, Default)]
pub struct Templates {
    log: Table<(AccountId, Template), { table::TEMPLATES }>,
    latest: HashMap<AccountId, BTreeMap<Name, Template>>,
}

impl Templates {
    pub fn of(&self, account: AccountId) -> impl Iterator<Item = &Template> {
        self.latest.get(&account).into_iter().flat_map(BTreeMap::values)
    }

    pub fn named(&self, account: AccountId, name: &Name) -> Option<&Template> {
        self.latest.get(&account)?.get(name)
    }

    pub fn default_of(&self, account: AccountId, kind: PersonaKind) -> Option<&Template> {
        self.of(account).find(|template| template.default && template.kind == kind)
    }

    /// What `set` leaves out stays as it was.
    pub(super) fn set(&mut self, account: AccountId, set: TemplateSet) -> Result<Template> {
        let before = self.named(account, &set.name);
        if before.is_none() && self.of(account).count() >= PER_ACCOUNT_MAX {
            return Err(Error::too_large(format!(
                "An account has at most {PER_ACCOUNT_MAX} templates. Edit one, or use \
                 persona_declare, which needs none."
            )));
        }
        let template = Template {
            kind: set.kind.or(before.map(|it| it.kind)).unwrap_or(PersonaKind::Ai),
            role: set.role.or_else(|| before?.role.clone()),
            default: set.default.or(before.map(|it| it.default)).unwrap_or_default(),
            name: set.name,
        };
        if before != Some(&template) {
            self.log.insert(self.log.next_id(), (account, template.clone()));
            self.index(account, template.clone());
        }
        Ok(template)
    }

    fn index(&mut self, account: AccountId, template: Template) {
        let latest = self.latest.entry(account).or_default();
        for other in latest.values_mut().filter(|it| template.default && it.kind == template.kind) {
            other.default = false;
        }
        latest.insert(template.name.clone(), template);
    }

    pub(super) fn load(&mut self, id: u64, value: &[u8]) -> io::Result<()> {
        let (account, template) = self.log.load(id, value)?.clone();
        self.index(account, template);
        Ok(())
    }

    pub(super) fn capture(&mut self, changes: &mut Changes) {
        self.log.capture(0, changes);
    }
}

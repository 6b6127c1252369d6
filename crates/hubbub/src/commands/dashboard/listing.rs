//! A list whose selection stays on its item when the list is replaced.

pub struct Listing<T> {
    pub items: Vec<T>,
    pub selected: usize,
    /// The first item on the screen.
    pub top: usize,
}

/// An index `by` places on, within a list of `count`.
pub fn moved(index: usize, by: isize, count: usize) -> usize {
    index.saturating_add_signed(by).min(count.saturating_sub(1))
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self::new(Vec::new(), 0)
    }
}

impl<T> Listing<T> {
    pub fn new(items: Vec<T>, selected: usize) -> Self {
        Self { items, selected, top: 0 }
    }

    pub fn current(&self) -> Option<&T> {
        self.items.get(self.selected)
    }

    pub fn step(&mut self, by: isize) {
        self.selected = moved(self.selected, by, self.items.len());
    }

    pub fn replace(&mut self, items: Vec<T>, key: impl Fn(&T) -> &str) {
        let kept = self.current().and_then(|old| items.iter().position(|it| key(it) == key(old)));
        self.selected = kept.unwrap_or(moved(self.selected, 0, items.len()));
        self.items = items;
    }
}

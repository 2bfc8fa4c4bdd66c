//! A queue in which sandboxes take turns, so that one with much to do delays no other.

use std::collections::VecDeque;

pub struct Turns<T>(VecDeque<(Option<u32>, VecDeque<T>)>);

impl<T> Turns<T> {
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    pub fn push(&mut self, sandbox: Option<u32>, item: T) {
        match self.0.iter_mut().find(|(owner, _)| *owner == sandbox) {
            Some((_, items)) => items.push_back(item),
            None => self.0.push_back((sandbox, [item].into())),
        }
    }

    /// What `is_free` does not use up its sandbox's turn.
    pub fn pop(&mut self, is_free: impl Fn(&T) -> bool) -> Option<T> {
        let (sandbox, mut items) = self.0.pop_front()?;
        let item = items.pop_front();
        match &item {
            _ if items.is_empty() => {}
            Some(item) if is_free(item) => self.0.push_front((sandbox, items)),
            _ => self.0.push_back((sandbox, items)),
        }
        item
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_queue_keeps_its_order_and_lets_others_through() {
        let mut turns = Turns::new();
        for (sandbox, item) in [(1, "a1"), (1, "a2"), (1, "a3"), (2, "free"), (2, "b1")] {
            turns.push(Some(sandbox), item);
        }
        let served: Vec<_> = std::iter::from_fn(|| turns.pop(|item| *item == "free")).collect();
        assert_eq!(served, ["a1", "free", "b1", "a2", "a3"]);
    }
}

//! The `offset` and `limit` of a list.

use crate::{Code, Problem};

pub const DEFAULT_LIMIT: usize = 200;
const MAX_LIMIT: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Page {
    offset: usize,
    limit: usize,
}

impl Page {
    pub fn new(offset: usize, limit: Option<usize>) -> Result<Self, Problem> {
        match limit.unwrap_or(DEFAULT_LIMIT) {
            limit @ ..=MAX_LIMIT => Ok(Self { offset, limit }),
            _ => Err(Problem::new(
                Code::InvalidRequest,
                format!("A limit can be at most {MAX_LIMIT}. Use offset for more."),
            )),
        }
    }

    pub fn end(self) -> usize {
        self.offset.saturating_add(self.limit)
    }

    pub fn of<T>(self, all: &[T]) -> &[T] {
        &all[self.offset.min(all.len())..self.end().min(all.len())]
    }
}

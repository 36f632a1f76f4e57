//! Lists, a page at a time.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Problem, Result};
use crate::value::limits;

const DEFAULT_ITEMS: usize = 100;

#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` to get the next page. It is null on the last one.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items on the page. A page of large items holds fewer.
    #[param(minimum = 1, maximum = 1000, default = 100)]
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

impl Paging {
    pub(super) fn limit(&self) -> Result<usize> {
        match self.limit.unwrap_or(DEFAULT_ITEMS) {
            limit @ 1..=limits::PAGE_ITEMS => Ok(limit),
            _ => Err(Problem::invalid("limit", format!("a page has 1 to {} items", limits::PAGE_ITEMS))),
        }
    }

    pub(super) fn cursor<C: FromStr>(&self) -> Result<Option<C>> {
        let cursor = self.cursor.as_deref().filter(|cursor| !cursor.is_empty());
        cursor.map(str::parse).transpose().map_err(|_| Problem::invalid("cursor", "it is not from this list"))
    }

    /// For lists in the order of names: the name to start after, and how many rows to read.
    pub(super) fn after_and_rows(&self) -> Result<(&str, usize)> {
        Ok((self.cursor.as_deref().unwrap_or_default(), self.limit()? + 1))
    }

    /// Makes a page of the rows that were read. A row beyond the limit shows that there is another page.
    pub(super) fn page<T>(&self, rows: impl Iterator<Item = T>, cursor_of: fn(&T) -> String) -> Result<Page<T>> {
        let mut items: Vec<T> = rows.collect();
        let has_more = items.len() > self.limit()?;
        items.truncate(self.limit()?);
        Ok(Page { next_cursor: items.last().filter(|_| has_more).map(cursor_of), items })
    }
}

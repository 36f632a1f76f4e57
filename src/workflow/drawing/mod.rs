//! Pictures of a workflow. One [`Picture`] says what to show, and each format says how.

mod layout;
mod picture;
mod svg;
#[cfg(test)]
mod tests;
mod text;

use serde::Deserialize;
use utoipa::ToSchema;

use self::picture::Picture;
pub use self::svg::{SVG_STYLE, svg};
use super::Workflow;

/// The format of a workflow's picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Drawing {
    #[default]
    Svg,
    Dot,
    Mermaid,
}

impl Drawing {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Svg => "image/svg+xml",
            Self::Dot => "text/vnd.graphviz; charset=utf-8",
            Self::Mermaid => "text/plain; charset=utf-8",
        }
    }
}

pub fn draw(workflow: &Workflow, format: Drawing) -> String {
    match format {
        Drawing::Svg => svg(workflow, &|_| ""),
        Drawing::Dot => text::dot(&Picture::of(workflow)),
        Drawing::Mermaid => text::mermaid(&Picture::of(workflow)),
    }
}

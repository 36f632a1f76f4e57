//! Which tickets a key is limited to, or a query asks for.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Name;

/// Some workflows' names, sorted.
pub type Workflows = Arc<[Name]>;

/// By default, all tickets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    pub tenant: Option<Name>,
    pub workflows: Option<Workflows>,
}

impl Scope {
    pub fn is_limited(&self) -> bool {
        self.tenant.is_some() || self.workflows.is_some()
    }

    pub fn covers(&self, tenant: Option<&str>, workflow: &str) -> bool {
        self.tenant.as_deref().is_none_or(|own| tenant == Some(own)) && self.covers_workflow(workflow)
    }

    pub fn covers_workflow(&self, workflow: &str) -> bool {
        self.workflows.as_deref().is_none_or(|own| own.iter().any(|name| name == workflow))
    }

    /// The part of it that is of this tenant and workflow, as far as they are given. That may be no ticket at all.
    pub fn narrowed(&self, tenant: Option<&str>, workflow: Option<&str>) -> Self {
        let is_foreign = tenant.zip(self.tenant.as_deref()).is_some_and(|(asked, own)| asked != own);
        let workflows = match workflow {
            _ if is_foreign => Some(Workflows::default()),
            Some(name) => Some(self.covers_workflow(name).then(|| name.into()).into_iter().collect()),
            None => self.workflows.clone(),
        };
        Self { tenant: self.tenant.clone().or(tenant.map(Name::from)), workflows }
    }

    /// The tenant and the workflows, as a query's parameters.
    pub fn texts(&self) -> (Option<&str>, Option<Vec<&str>>) {
        (self.tenant.as_deref(), self.workflows.as_deref().map(|names| names.iter().map(Name::as_str).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_covers_just_what_both_the_scope_and_the_filters_do() {
        let names = [None, Some("a"), Some("b")];
        let lists = [None, Some(["a".into()].into()), Some(["a".into(), "b".into()].into())];
        for scope in names.iter().flat_map(|tenant| {
            lists.iter().cloned().map(|workflows| Scope { tenant: tenant.map(Name::from), workflows })
        }) {
            for (tenant, workflow) in names.iter().flat_map(|&tenant| names.map(|workflow| (tenant, workflow))) {
                for (of, under) in names.iter().flat_map(|&of| ["a", "b", "c"].map(|under| (of, under))) {
                    let is_asked = tenant.is_none_or(|it| of == Some(it)) && workflow.is_none_or(|it| it == under);
                    assert_eq!(scope.narrowed(tenant, workflow).covers(of, under), is_asked && scope.covers(of, under));
                }
            }
        }
    }
}

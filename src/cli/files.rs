//! The files and folders that `hooke apply` and `hooke test` are given, as the documents in them.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::check::describe_all;
use crate::value::{Json, check_name, limits};
use crate::workflow::{Definition, Document, Format, ParseError, Workflow};

/// In an order in which each needs only those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Calendar,
    Pool,
    Engine,
    Subscription,
    Workflow,
    Schedule,
    Test,
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

/// One document of a file.
#[derive(Clone)]
pub struct Entry {
    pub kind: Kind,
    /// Empty for tests.
    pub name: String,
    pub file: PathBuf,
    /// The file, and the place in it if it has other documents too.
    pub origin: String,
    /// Without `kind`, and without `name` unless it is a workflow.
    pub body: Document,
    format: Format,
}

/// All that is wrong, a line each.
#[derive(Default)]
pub struct Faults(pub Vec<String>);

impl Faults {
    pub fn add(&mut self, origin: impl Display, fault: impl Display) {
        self.0.push(format!("{origin}: {fault}"));
    }

    pub fn keep<T>(&mut self, origin: impl Display, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|fault| self.add(origin, fault)).ok()
    }
}

/// Reads files, and every YAML and JSON file that is below a folder and not hidden.
pub fn read(paths: &[PathBuf], faults: &mut Faults) -> Vec<Entry> {
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    let mut to_visit: Vec<_> = paths.iter().rev().cloned().collect();
    while let Some(path) = to_visit.pop() {
        // Links and overlapping paths can lead to the same place twice. A pipe has no such name.
        if !seen.insert(fs::canonicalize(&path).unwrap_or_else(|_| path.clone())) {
            continue;
        }
        let read = match path.is_dir() {
            true => contents(&path).map(|contents| to_visit.extend(contents.into_iter().rev())),
            false => read_file(&path, faults).map(|found| entries.extend(found)),
        };
        faults.keep(path.display(), read.map_err(|error| format!("cannot read it: {error}")));
    }
    let mut first = BTreeMap::new();
    entries.retain(|Entry { kind, name, origin, .. }: &Entry| {
        let other = first.insert((*kind, name.clone()), origin.clone()).filter(|_| *kind != Kind::Test);
        other.map(|other| faults.add(origin, format!("the {kind} {name} is also in {other}"))).is_none()
    });
    entries
}

pub fn contents(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let ends_in = |ending| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
        !is_hidden && (path.is_dir() || ["yaml", "yml", "json"].into_iter().any(ends_in))
    });
    paths.sort();
    Ok(paths)
}

fn read_file(file: &Path, faults: &mut Faults) -> io::Result<Vec<Entry>> {
    let (mut bytes, format) = (Vec::new(), Format::of_file(file));
    File::open(file)?.take(limits::DEFINITION_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let mut documents = Vec::new();
    match Document::parse_all(&bytes, format) {
        Ok(parsed) => parsed.into_iter().for_each(|document| match document {
            Document::List(listed) => documents.extend(listed),
            one => documents.push(one),
        }),
        Err(error) => faults.add(file.display(), error),
    }
    let is_alone = documents.len() == 1;
    let entry = |(number, document)| {
        let origin = format!("{}{}", file.display(), if is_alone { "".into() } else { format!(", document {number}") });
        let (kind, name, body) = faults.keep(&origin, identify(document))?;
        Some(Entry { kind, name, file: file.into(), origin, body, format })
    };
    Ok((1..).zip(documents).filter_map(entry).collect())
}

fn identify(document: Document) -> Result<(Kind, String, Document), String> {
    let Document::Map(fields) = document else {
        return Err(format!("a document must be a map, but this is {}", document.describe()));
    };
    let has = |field| fields.iter().any(|(name, _)| name == field);
    let text = |field| match &fields.iter().filter(|(name, _)| name == field).collect::<Vec<_>>()[..] {
        [] => Err(format!("it has no `{field}`")),
        [(_, Document::Text(text))] => Ok(text.clone()),
        [(_, other)] => Err(format!("`{field}` must be text, but is {}", other.describe())),
        _ => Err(format!("it has `{field}` twice")),
    };
    let kind = match () {
        () if has("kind") => Kind::deserialize(text("kind")?.to_lowercase().into_deserializer())
            .map_err(|error: serde::de::value::Error| format!("kind: {error}"))?,
        () if has("tests") => Kind::Test,
        () if has("tasks") => Kind::Workflow,
        () => return Err("it has neither the `tasks` of a workflow nor a `kind`, such as `kind: engine`".into()),
    };
    let name = if kind == Kind::Test { String::new() } else { text("name")? };
    if kind != Kind::Test {
        check_name(&name).map_err(|why| format!("name: {why}"))?;
    }
    let is_kept = |field: &str| field != "kind" && (field != "name" || matches!(kind, Kind::Workflow | Kind::Test));
    Ok((kind, name, Document::Map(fields.into_iter().filter(|(field, _)| is_kept(field)).collect())))
}

impl Entry {
    pub fn workflow(&self, faults: &mut Faults) -> Option<(Definition, Workflow)> {
        let compiled = Definition::read(&self.body, self.format).and_then(|definition| {
            Workflow::compile(&definition).map(|workflow| (definition, workflow)).map_err(ParseError::Invalid)
        });
        compiled.map_err(|error| describe_all(error).iter().for_each(|fault| faults.add(&self.origin, fault))).ok()
    }

    /// Reads the body as the API would read it.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        read_json(&Json::of(&self.body))
    }

    /// Replaces each `${NAME}` in the body's texts with that variable of the environment.
    pub fn fill_in_variables(&mut self) -> Result<(), String> {
        let Document::Map(fields) = &mut self.body else { return Ok(()) };
        for (field, value) in fields {
            fill_in(value)?;
            // A variable is text, and these are the only settings that are not.
            if let ("slots" | "paused", Document::Text(text)) = (field.as_str(), &*value)
                && let Ok(typed) = serde_json::from_str(text)
            {
                *value = typed;
            }
        }
        Ok(())
    }
}

/// An error names the field at fault.
pub fn read_json<T: DeserializeOwned>(json: &Json) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json.text()))
        .map_err(|error| without_position(&error.to_string()).into())
}

/// A message of serde_json's, less its place in a text that the user has never seen.
pub fn without_position(message: &str) -> &str {
    message.rsplit_once(" at line 1 column ").map_or(message, |(cause, _)| cause)
}

/// It works on what has been parsed, so a variable cannot change the document's shape, whatever it holds.
fn fill_in(document: &mut Document) -> Result<(), String> {
    match document {
        Document::Text(text) => *text = expand(text, super::env::variable)?,
        Document::List(items) => items.iter_mut().try_for_each(fill_in)?,
        Document::Map(fields) => fields.iter_mut().try_for_each(|(_, value)| fill_in(value))?,
        Document::Null | Document::Bool(_) | Document::Number(_) => {}
    }
    Ok(())
}

fn expand(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            (expanded, rest) = (expanded + before + "${", after);
            continue;
        }
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (name, after) = (after.split_once('}').filter(|(name, _)| is_name(name))).ok_or(
            "a `${` starts no `${NAME}` of letters, digits and `_`; write `$${` for the characters themselves",
        )?;
        let value = variable(name).ok_or_else(|| format!("the variable {name} is not set, or is empty"))?;
        (expanded, rest) = (expanded + before + &value, after);
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let expand = |text| expand(text, |name| (name == "A").then(|| "${B}".into()));
        assert_eq!(expand("$5 ${A}/${A} $${A}").unwrap(), "$5 ${B}/${B} ${A}");
        assert!(expand("${B}").unwrap_err().contains("B is not set"));
        for unclear in ["${A", "${}", "${A:-default}"] {
            assert!(expand(unclear).unwrap_err().contains("starts no"), "{unclear}");
        }
    }
}

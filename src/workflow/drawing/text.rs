//! DOT and Mermaid. Nodes are numbered, so users' text appears only inside quoted labels.

use super::picture::{NodeKind, Picture, shorten};

const CRITICAL_COLOUR: &str = "#d97706";
const RETURN_COLOUR: &str = "#7a3fd1";
const FAILURE_COLOUR: &str = "#dc2626";

pub fn dot(picture: &Picture<'_>) -> String {
    // Graphviz reads HTML entities even in plain labels.
    let escape = |line: &str| line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
    let critical = |is: bool| if is { format!(", color=\"{CRITICAL_COLOUR}\", penwidth=2") } else { String::new() };
    let mut out = format!("digraph \"{}\" {{\n", escape(picture.name));
    out += "  node [shape=box, style=rounded, fontname=\"sans-serif\"];\n";
    out += "  edge [fontname=\"sans-serif\", fontsize=11];\n";
    for (index, node) in picture.nodes.iter().enumerate() {
        let look = match node.kind {
            NodeKind::Task(_) => critical(node.critical),
            NodeKind::Start => ", shape=oval".into(),
            NodeKind::End => ", shape=oval, peripheries=2".into(),
            NodeKind::FailingEnd => format!(", shape=oval, peripheries=2, color=\"{FAILURE_COLOUR}\""),
        };
        out += &format!("  n{index} [label=\"{}\"{look}];\n", label(&node.lines, escape, r"\n"));
    }
    for edge in &picture.edges {
        let (label, dashes) = (label(&edge.lines, escape, r"\n"), if edge.on_error { ", style=dashed" } else { "" });
        // A return must not move its target down.
        let look = if edge.is_return {
            format!(", constraint=false, color=\"{RETURN_COLOUR}\"")
        } else {
            critical(edge.critical)
        };
        out += &format!("  n{} -> n{} [label=\"{label}\"{dashes}{look}];\n", edge.from, edge.to);
    }
    out + "}\n"
}

pub fn mermaid(picture: &Picture<'_>) -> String {
    // Labels are HTML and Markdown both, so all but the plainest characters go by number.
    let escape = |line: &str| {
        let plain = |c: char| c.is_alphanumeric() || !c.is_ascii() || " .,-".contains(c);
        line.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
    };
    let mut out = String::from("flowchart TD\n");
    for (index, node) in picture.nodes.iter().enumerate() {
        let (open, close) = match node.kind {
            NodeKind::Task(_) if node.critical => ("(", "):::critical"),
            NodeKind::Task(_) => ("(", ")"),
            NodeKind::Start | NodeKind::End => ("([", "])"),
            NodeKind::FailingEnd => ("([", "]):::failing"),
        };
        out += &format!("  n{index}{open}\"{}\"{close}\n", label(&node.lines, escape, "<br>"));
    }
    for edge in &picture.edges {
        let arrow = match (edge.on_error || edge.is_return, edge.critical) {
            (true, _) => "-.->",
            (_, true) => "==>",
            _ => "-->",
        };
        let text = label(&edge.lines, escape, "<br>");
        let text = if text.is_empty() { text } else { format!("|\"{text}\"|") };
        out += &format!("  n{} {arrow}{text} n{}\n", edge.from, edge.to);
    }
    out += &format!("  classDef critical stroke:{CRITICAL_COLOUR},stroke-width:2px\n");
    out + &format!("  classDef failing stroke:{FAILURE_COLOUR}\n")
}

fn label(lines: &[String], escape: impl Fn(&str) -> String, line_break: &str) -> String {
    // The first line is an id, which must stay whole to tell one node from another.
    let lines = lines.iter().enumerate().map(|(at, line)| escape(&if at == 0 { line.clone() } else { shorten(line) }));
    lines.collect::<Vec<_>>().join(line_break)
}

//! SVG, with no script. `maud` escapes all text.

use maud::{Markup, PreEscaped, html};

use super::layout::{Layout, LayoutCell};
use super::picture::{NodeKind, Picture, PictureEdge, PictureNode, shorten};
use crate::workflow::{TaskIndex, Workflow};

/// The text of each picture's `<style>`, which a page's content security policy has to allow.
pub const SVG_STYLE: &str = include_str!("graph.css");
const LINE_HEIGHT: f64 = 15.0;
const ARROW_LENGTH: f64 = 7.0;
/// As a share of the node's width.
const RETURN_OFFSET: f64 = 0.35;
const LOOP_WIDTH: f64 = 16.0;
/// Long edges go round the nodes in their way until this many detours are used up, and straight after that.
const MAX_DETOURS: usize = 20_000;

/// An `<svg>` that stands alone or goes into a page. It has colours for classes named as task statuses.
pub fn svg(workflow: &Workflow, class_of: &dyn Fn(TaskIndex) -> &'static str) -> String {
    let picture = Picture::of(workflow);
    // Nodes are on the even rows, and the labels of their edges on the odd ones.
    let mut layout = Layout::default();
    for node in &picture.nodes {
        layout.add(2 * node.layer, node_size(node));
    }
    let mut detours = MAX_DETOURS;
    let labels: Vec<_> = picture.edges.iter().map(|edge| add_label(edge, &mut layout)).collect();
    let edges = picture.edges.iter().zip(labels);
    let routes: Vec<_> = edges.map(|(edge, label)| route(edge, label, &mut layout, &mut detours)).collect();
    let (width, height) = layout.arrange();
    let markup = html! {
        svg.hooke-graph xmlns="http://www.w3.org/2000/svg" role="img" aria-label={ "Workflow " (picture.name) }
            width=(width.ceil()) height=(height.ceil()) viewBox={ "0 0 " (width.ceil()) " " (height.ceil()) } {
            style { (PreEscaped(SVG_STYLE)) }
            @for (edge, route) in picture.edges.iter().zip(&routes) {
                (draw_edge(edge, route, &layout))
            }
            @for (node, cell) in picture.nodes.iter().zip(&layout.cells) {
                (draw_node(node, cell, class_of))
            }
        }
    };
    markup.into_string()
}

/// An estimate, since only the viewer has the font.
fn text_size(lines: &[String], first_em: f64) -> (f64, f64) {
    let ems = |c: char| match c {
        '\u{2e80}'.. => 1.05,
        'm' | 'w' | 'A'..='Z' => 0.8,
        _ => 0.6,
    };
    let width = |(at, line): (usize, &String)| {
        shorten(line).chars().map(ems).sum::<f64>() * if at == 0 { first_em } else { 11.0 }
    };
    (lines.iter().enumerate().map(width).fold(0.0, f64::max), lines.len() as f64 * LINE_HEIGHT)
}

fn node_size(node: &PictureNode) -> (f64, f64) {
    let (width, height) = text_size(&node.lines, 13.0);
    match node.kind {
        NodeKind::Task(_) => ((width + 32.0).max(88.0), height + 20.0),
        _ => (width + 28.0, height + 12.0),
    }
}

fn add_label(edge: &PictureEdge, layout: &mut Layout) -> Option<usize> {
    (!edge.lines.is_empty())
        .then(|| layout.add(layout.cells[edge.upper_and_lower().0].row + 1, text_size(&edge.lines, 11.0)))
}

/// The cells between an edge's ends, from top to bottom: its label, then a detour in each row that has something in the way.
fn route(edge: &PictureEdge, label: Option<usize>, layout: &mut Layout, detours: &mut usize) -> Vec<usize> {
    let mut route = Vec::from_iter(label);
    let (top, bottom) = edge.upper_and_lower();
    let crossed = layout.cells[label.unwrap_or(top)].row + 1..layout.cells[bottom].row;
    if let Some(left) = detours.checked_sub(crossed.len() / 2) {
        *detours = left;
        let occupied: Vec<_> = crossed.filter(|&row| layout.heights[row] > 0.0).collect();
        route.extend(occupied.into_iter().map(|row| layout.add(row, (0.0, 0.0))));
    }
    let lower_ends = route.iter().chain((top != bottom).then_some(&bottom));
    [&top].into_iter().chain(&route).zip(lower_ends).for_each(|(&upper, &lower)| layout.link(upper, lower));
    route
}

fn draw_edge(edge: &PictureEdge, route: &[usize], layout: &Layout) -> Markup {
    let (line, arrow) = match route {
        [label] if edge.from == edge.to => loop_paths(&layout.cells[edge.from], &layout.cells[*label]),
        _ => edge_paths(edge, route, layout),
    };
    html! {
        g.edge.critical[edge.critical].back[edge.is_return].on-error[edge.on_error] {
            path.line d=(line) {}
            path.arrow d=(arrow) {}
            @if !edge.lines.is_empty() {
                (draw_text(&edge.lines, &layout.cells[route[0]], 2.0))
            }
        }
    }
}

/// An edge's line, from top to bottom, and its arrowhead.
fn edge_paths(edge: &PictureEdge, route: &[usize], layout: &Layout) -> (String, String) {
    let (top, bottom) = edge.upper_and_lower();
    let (top, bottom) = (layout.cells[top], layout.cells[bottom]);
    // A return meets its nodes off their centres, where the other edges do not.
    let meets = |node: &LayoutCell, next: Option<&usize>| match next.filter(|_| edge.is_return) {
        Some(&next) => node.x + (node.width * RETURN_OFFSET).copysign(layout.cells[next].x - node.x),
        None => node.x,
    };
    let (start, end) = (meets(&top, route.first()), meets(&bottom, route.last()));
    let (start_y, end_y) = (top.y + top.height / 2.0, bottom.y - bottom.height / 2.0);
    let (room_above, room_below) = if edge.is_return { (ARROW_LENGTH, 0.0) } else { (0.0, ARROW_LENGTH) };
    let half_row = |cell: &LayoutCell| layout.heights[cell.row] / 2.0;
    let (mut x, mut y) = (start, top.y + half_row(&top) + room_above);
    let mut line = format!("M{x:.0} {:.0}V{y:.0}", start_y + room_above);
    let passed =
        route.iter().map(|&cell| layout.cells[cell]).map(|it| (it.x, it.y - half_row(&it), it.y + half_row(&it)));
    for (next_x, enter, leave) in passed.chain([(end, bottom.y - half_row(&bottom) - room_below, end_y - room_below)]) {
        let middle = (y + enter) / 2.0;
        line += &format!("C{x:.0} {middle:.0} {next_x:.0} {middle:.0} {next_x:.0} {enter:.0}V{leave:.0}");
        (x, y) = (next_x, leave);
    }
    (line, if edge.is_return { arrowhead(start, start_y, ARROW_LENGTH) } else { arrowhead(end, end_y, -ARROW_LENGTH) })
}

/// The same for a return to the task itself, which goes down to its label and up again.
fn loop_paths(node: &LayoutCell, label: &LayoutCell) -> (String, String) {
    let side = 1_f64.copysign(label.x - node.x);
    let (up, y) = (node.x + side * (node.width / 2.0 - 10.0), node.y + node.height / 2.0);
    let (down, turn) = (up - side * LOOP_WIDTH, label.y - label.height / 2.0);
    let middle = (y + turn) / 2.0;
    let (first, second) = (label.x - side * LOOP_WIDTH / 2.0, label.x + side * LOOP_WIDTH / 2.0);
    let line = format!(
        "M{down:.0} {y:.0}C{down:.0} {middle:.0} {first:.0} {middle:.0} {first:.0} {turn:.0}\
         M{second:.0} {turn:.0}C{second:.0} {middle:.0} {up:.0} {middle:.0} {up:.0} {:.0}",
        y + ARROW_LENGTH
    );
    (line, arrowhead(up, y, ARROW_LENGTH))
}

/// With its tip at the point, and its base this far below.
fn arrowhead(x: f64, y: f64, base: f64) -> String {
    format!("M{x:.0} {y:.0}l-4 {base}h8z")
}

fn draw_node(node: &PictureNode, cell: &LayoutCell, class_of: &dyn Fn(TaskIndex) -> &'static str) -> Markup {
    let (kind, class, radius) = match node.kind {
        NodeKind::Task(task) => ("task", class_of(task), 8.0),
        NodeKind::Start => ("event", "start", cell.height / 2.0),
        NodeKind::End => ("event", "end", cell.height / 2.0),
        NodeKind::FailingEnd => ("event", "end failed", cell.height / 2.0),
    };
    html! {
        g.(kind).(class).critical[node.critical] { (draw_text(&node.lines, cell, radius)) }
    }
}

/// Lines on a box, with their full text as its tooltip.
fn draw_text(lines: &[String], cell: &LayoutCell, radius: f64) -> Markup {
    let baseline = |at: usize| cell.y + (at as f64 - (lines.len() - 1) as f64 / 2.0) * LINE_HEIGHT + 4.0;
    html! {
        title { (lines.join("\n")) }
        rect x=((cell.x - cell.width / 2.0).round()) y=((cell.y - cell.height / 2.0).round())
            width=(cell.width.round()) height=(cell.height) rx=(radius) {}
        @for (at, line) in lines.iter().enumerate() {
            text.detail[at > 0] x=(cell.x.round()) y=(baseline(at).round()) { (shorten(line)) }
        }
    }
}

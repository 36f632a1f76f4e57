use super::layout::Layout;
use super::*;
use crate::workflow::{accepted, arbitrary};

#[test]
fn text_stays_text_in_every_format() {
    let (_, workflow) = accepted(
        r#"{name: w, events: [{id: x, kind: end}, {id: y, kind: end}],
            tasks: [{id: a, emits: [{event: x, when: "'<b>\"]&\\\\|\x01' == ''"}, y]}]}"#,
    );
    assert!(draw(&workflow, Drawing::Svg).contains(r">when '&lt;b&gt;&quot;]&amp;\\| ' == ''</text>"));
    assert!(draw(&workflow, Drawing::Dot).contains(r#"[label="when '<b>\"]&amp;\\\\| ' == ''"]"#));
    let mermaid = draw(&workflow, Drawing::Mermaid);
    assert!(mermaid.contains(r#"|"when #39;#60;b#62;#34;#93;#38;#92;#92;#124; #39; #61;#61; #39;#39;"|"#), "{mermaid}");
}

#[test]
fn tasks_carry_their_class_and_the_critical_path_is_marked() {
    let (_, workflow) = accepted("{name: w, tasks: [{id: a, sleep: 2s}, {id: b, sleep: 1s}, {id: c, after: [a, b]}]}");
    let image = svg(&workflow, &|task| ["running", "succeeded", "waiting"][task.0 as usize]);
    let classes: Vec<_> = image.split("<g class=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert_eq!(classes, ["edge critical", "edge", "task running critical", "task succeeded", "task waiting critical"]);
}

#[test]
fn every_edge_leads_down_or_back_up_and_no_cells_overlap() {
    for seed in 0..200 {
        let workflow = Workflow::compile(&arbitrary::definition(&mut fastrand::Rng::with_seed(seed))).unwrap();
        let (picture, mut layout) = (Picture::of(&workflow), Layout::default());
        for (index, node) in picture.nodes.iter().enumerate() {
            layout.add(node.layer, (20.0 * (1 + index % 7) as f64, 30.0));
        }
        let ends = picture.edges.iter().filter(|edge| edge.from != edge.to).map(|edge| edge.upper_and_lower());
        ends.clone().for_each(|(upper, lower)| layout.link(upper, lower));
        let (width, _) = layout.arrange();
        assert!(ends.clone().all(|(upper, lower)| layout.cells[upper].y < layout.cells[lower].y), "seed {seed}");
        for (index, a) in layout.cells.iter().enumerate() {
            assert!(a.width / 2.0 < a.x && a.x + a.width / 2.0 < width, "seed {seed}");
            let mut beside = layout.cells[..index].iter().filter(|b| b.row == a.row);
            assert!(beside.all(|b| (a.x - b.x).abs() > (a.width + b.width) / 2.0), "seed {seed}");
        }
    }
}

#[test]
fn returns_are_edges_and_the_other_rules_of_a_task_are_lines() {
    let (_, workflow) = accepted(
        "name: w\ntasks:
        - {id: a, pool: {choose: data.team, from: [x, y]}, limit: {key: data.id, at_most: 2}, request: GET /b}
        - {id: b, after: [a], emits: [{back_to: a, when: data.no, at_most: 3}, {back_to: b, on_error: true, at_most: 1}]}
        - {id: c, sleep: 1h, until: [a, b]}",
    );
    let [image, dot, mermaid] = [Drawing::Svg, Drawing::Dot, Drawing::Mermaid].map(|format| draw(&workflow, format));
    for line in ["x or y", "2 at a time per data.id", "until a or b", "back, at most 3×", "when data.no"] {
        assert!([&image, &dot, &mermaid].iter().all(|drawing| drawing.contains(line)), "{line}");
    }
    assert!(image.contains("GET /b") && image.contains("\"edge back\"") && image.contains("\"edge back on-error\""));
    assert!(dot.contains("n1 -> n0 [") && dot.contains("n1 -> n1 ["), "{dot}");
    assert!(mermaid.contains("n1 -.->|\"back, at most 3×<br>when data.no\"| n0"), "{mermaid}");
}

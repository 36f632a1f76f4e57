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
fn every_edge_leads_down_and_no_cells_overlap() {
    for seed in 0..200 {
        let workflow = Workflow::compile(&arbitrary::definition(&mut fastrand::Rng::with_seed(seed))).unwrap();
        let (picture, mut layout) = (Picture::of(&workflow), Layout::default());
        for (index, node) in picture.nodes.iter().enumerate() {
            layout.add(node.layer, (20.0 * (1 + index % 7) as f64, 30.0));
        }
        picture.edges.iter().for_each(|edge| layout.link(edge.from, edge.to));
        let (width, _) = layout.arrange();
        assert!(picture.edges.iter().all(|edge| layout.cells[edge.from].y < layout.cells[edge.to].y), "seed {seed}");
        for (index, a) in layout.cells.iter().enumerate() {
            assert!(a.width / 2.0 < a.x && a.x + a.width / 2.0 < width, "seed {seed}");
            let mut beside = layout.cells[..index].iter().filter(|b| b.row == a.row);
            assert!(beside.all(|b| (a.x - b.x).abs() > (a.width + b.width) / 2.0), "seed {seed}");
        }
    }
}

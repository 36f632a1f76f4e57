mod checks;
mod functions;

use super::*;

const DATA: &str = r#"{"price": 1.10, "qty": 3, "big": 123456789012345678901234567890, "text": "é\u0000",
    "lines": [{"z": 1.50, "a": 1}, {"z": 2.0, "a": 2}], "none": null}"#;

struct Sample(Json);

impl Scope for Sample {
    fn data(&self) -> Json {
        self.0.clone()
    }

    fn ticket(&self) -> Json {
        r#"{"created_at": "2027-01-02T10:00:00.000000Z"}"#.parse().unwrap()
    }

    fn now(&self) -> crate::value::Time {
        "2027-01-02T11:30:00Z".parse().unwrap()
    }

    fn fact(&self, fact: Fact, task: &str) -> Option<Json> {
        match (fact, task) {
            (Fact::Output, "a-b") => r#"{"n": 9007199254740993}"#.parse().ok(),
            (Fact::Budget, "score") => Some(Json::of(&40)),
            _ => None,
        }
    }

    fn output(&self) -> Option<Json> {
        None
    }

    fn item(&self) -> Option<(u32, Json)> {
        Some((2, "0.10".parse().unwrap()))
    }
}

fn compile(source: &str) -> Result<Expression, String> {
    let expression = Expression::parse(source, &mut Patterns::default());
    expression.check(Purpose::Input { has_item: true }, &mut ExpressionChecker::new(None)).map(|()| expression)
}

fn evaluate(source: &str, data: &str) -> Result<String, String> {
    let expression = compile(source)?;
    Ok(Evaluator::default().value(&expression, &Sample(data.parse().unwrap()))?.text().into())
}

fn assert_values(cases: &[(&str, &str)]) {
    for &(source, expected) in cases {
        assert_eq!(evaluate(source, DATA).as_deref(), Ok(expected), "{source}");
    }
}

fn assert_errors(cases: &[(&str, &str)], data: &str) {
    for &(source, cause) in cases {
        let error = evaluate(source, data).unwrap_err();
        assert!(error.contains(cause) && error.len() <= limits::ERROR_BYTES, "{source}: {error}");
    }
}

#[test]
fn values_pass_through_as_written() {
    assert_values(&[
        ("data", DATA),
        ("data.text", r#""é\u0000""#),
        ("[item, index, data.big]", "[0.10,2,123456789012345678901234567890]"),
        ("{'z': data.price, 'a': outputs['a-b'].n}", r#"{"z":1.10,"a":9007199254740993}"#),
        ("data.qty > 1 ? data.lines[0] : null", r#"{"z": 1.50, "a": 1}"#),
        ("data.lines.filter(l, l.a < 2).map(l, l.z) + [data.price]", "[1.50,1.10]"),
        ("{'größe': '任务'}['größe']", r#""任务""#),
        ("data.lines[0].map(key, key)", r#"["z","a"]"#),
    ]);
}

#[test]
fn numbers_behave_as_people_expect() {
    assert_values(&[
        ("[data.qty + 1, data.qty * 1.5, 2.5 * data.qty, -data.qty, data.qty % 2]", "[4,4.5,7.5,-3,1]"),
        ("[data.qty / 2, 6 / data.qty, int(data.qty / 2)]", "[1.5,2,1]"),
        ("[data.price > 1, data.qty < 3.5, data.lines[1].z == 2, 3.0 in [data.qty]]", "[true,true,true,true]"),
        ("[data.big + 1, string(data.big)]", r#"[123456789012345678901234567891,"123456789012345678901234567890"]"#),
        ("[outputs['a-b'].n == 9007199254740992, data.big == data.big + 1]", "[false,false]"),
    ]);
}

#[test]
fn the_standard_macros_and_functions_work() {
    assert_values(&[
        (
            "[has(data.none), has(data.absent), has(outputs.skipped), has(outputs.skipped.x)]",
            "[true,false,false,false]",
        ),
        ("[outputs.skipped, budgets.skipped, budgets.score]", "[null,null,40]"),
        ("[[1, 2].all(n, n > 1), [1, 2].exists(n, n > 1), [1, 2].exists_one(n, n > 0)]", "[false,true,false]"),
        ("[1, 2, 3].map(n, n > 1, [10].map(m, n * m))", "[[20],[30]]"),
        ("[{'x': 1}].map(outputs, outputs.x)", "[1]"),
        ("[data.absent || true, data.absent && false, [0, 1].exists(n, 1 / n == 1)]", "[true,false,true]"),
        ("[size(data.text), data.lines.size(), 'qty' in data, type(data.qty) == int]", "[2,2,true,true]"),
        ("[data.qty.type() == int, data.qty.dyn(), matches('abc', 'b')]", "[true,3,true]"),
        ("[' Ab '.trim().lowerAscii() + 'c', 'abc'.startsWith('a'), 'abc'.matches('^a.c$')]", r#"["abc",true,true]"#),
        ("[data.lines[0] == {'a': 1, 'z': 1.5}, [1] == [1, 2], null == 0, '1' != 1]", "[true,false,false,true]"),
        ("timestamp(ticket.created_at) + duration('90m') > timestamp('2027-01-02T11:00:00Z')", "true"),
        ("[timestamp(ticket.created_at).getHours(), duration('90s')]", r#"[10,"90s"]"#),
    ]);
}

#[test]
fn mistakes_are_refused_when_compiled() {
    for (source, cause) in [
        ("data.n >", "column 9"),
        ("dta.n", "did you mean `data`?"),
        ("outputs.risk-check", "outputs['risk-check']"),
        ("outputs.größe", "outputs['"),
        ("outputs[data.name]", "must name its task"),
        ("size(budgets)", "must name its task"),
        ("data.text.startWith('a')", "did you mean `startsWith`?"),
        ("startsWith('a')", "not called in this way"),
        ("data.text.matches(data.pattern)", "written out"),
        ("data.text.matches('(')", "unclosed group"),
        (r"data.text.matches(r'\pL{500}')", "too large"),
        (&(0..65).map(|n| format!("data.s.matches('{n}')")).collect::<Vec<_>>().join("||"), "limit of 64"),
        ("data.n = 1", "column"),
        ("Message{a: 1}", "write a map"),
        (&format!("'{}'", "x".repeat(limits::EXPRESSION_BYTES)), "limit of 4 KiB"),
    ] {
        let error = compile(source).unwrap_err();
        assert!(error.contains(cause), "{source}: {error}");
    }
}

#[test]
fn a_failure_quotes_the_expression_and_is_never_false() {
    let cases = [
        ("data.absent > 1", "`data.absent > 1` failed: no such key: `absent`"),
        ("outputs.skipped.ok", "null has no field `ok`"),
        ("data.none > 1", "does not work on null and int"),
        ("data.text + 1", "`+` does not work on string and int"),
        ("data.absent || false", "no such key"),
        ("data.lines[2]", "no item at index 2"),
        ("1 / 0.0", "division by zero"),
        ("data.big * data.big", "too large"),
        ("double('inf')", "not finite"),
    ];
    assert_errors(&cases, DATA);
    let (scope, number) = (Sample(DATA.parse().unwrap()), compile("data.qty").unwrap());
    assert!(Evaluator::default().test(&number, &scope).unwrap_err().contains("true or false, but got int"));
    assert!(Evaluator::default().list(&number, &scope).unwrap_err().contains("a list, but got int"));
}

#[test]
fn a_list_is_limited_in_items() {
    let items = |count| {
        let scope = Sample(Json::of(&vec![0; count]));
        Evaluator::default().list(&compile("data").unwrap(), &scope).map(|items| items.len())
    };
    assert_eq!(items(limits::FOR_EACH_ITEMS), Ok(limits::FOR_EACH_ITEMS));
    assert!(items(limits::FOR_EACH_ITEMS + 1).unwrap_err().contains("limit of 10000"));
}

#[test]
fn no_shape_of_expression_overflows_the_stack() {
    let repeated =
        |before: &str, core: &str, after: &str, times| format!("{}{core}{}", before.repeat(times), after.repeat(times));
    let shapes = [
        ("", "1", "+1"),
        ("[", "1", "]"),
        ("-(", "1", ")"),
        ("false?1:", "1", ""),
        ("1?1:", "1", ""),
        ("", "data", ".a"),
        ("", "data", ".size()"),
    ];
    for (before, core, after) in shapes {
        let longest = repeated(before, core, after, (limits::EXPRESSION_BYTES - 4) / (before.len() + after.len()));
        assert!(evaluate(&longest, DATA).unwrap_err().contains("limit"), "{before}{core}{after}");
    }
    assert_eq!(evaluate(&repeated("", "1", "+1", 99), DATA).unwrap(), "100");
    assert_eq!(evaluate(&repeated("dyn(", "1", ")", 32), DATA).unwrap(), "1");
    assert_eq!(evaluate(&repeated("", "[1]", ".map(x,x)", 97), DATA).unwrap(), "[1]");
    let deepening = format!("[1]{}", format!(".map(x,{})", repeated("[", "x", "]", 28)).repeat(60));
    assert!(evaluate(&deepening, DATA).unwrap_err().contains("nests deeper"));
    assert_eq!(evaluate(&repeated("false||", "true", "", 500), DATA).unwrap(), "true");
}

#[test]
fn time_and_memory_are_capped() {
    let data = Json::of(&serde_json::json!({"n": vec![1; 10_000], "text": "x".repeat(600_000)}));
    let doubled = |start: &str, step: &str| format!("[{start}]{}", format!(".map(x, {step})").repeat(60));
    let cases = [
        ("data.n.map(a, data.n.map(b, a))", "steps"),
        ("data.n.all(a, data.n.all(b, data.absent)) || true", "steps"),
        ("data.n.map(a, data.text.contains('y'))", "steps"),
        ("data.n.map(a, 2 in data.n)", "steps"),
        ("data.text.replace('x', data.text)", "steps"),
        ("data.n.map(a, '').join(data.text)", "steps"),
        ("data.text.split('') + data.text.split('')", "steps"),
        ("data.n.map(a, data.text).sort()", "steps"),
        ("data.n.map(a, data.n).flatten()", "steps"),
        ("lists.range(size(data.n)).distinct()", "steps"),
        ("lists.range(size(data.n) * 1000000000000)", "steps"),
        (&doubled("'ab'", "x + x"), "steps"),
        ("[data.text.substring(0, 15).replace('x', data.text)].map(s, size(s + s))", "limit of 16 MiB"),
        ("size(data.text.substring(0, 90).replace('x', data.text))", "limit of 16 MiB"),
        ("size(lists.range(90).map(n, data.text).join())", "limit of 16 MiB"),
        (&doubled("[1]", "x + x"), "steps"),
        (&format!("{}.map(x, x == x)", doubled("1", "[x, x]")), "steps"),
        (&doubled("1", "[x, x]"), "limit"),
        ("[data.text, data.text]", "limit of 1 MiB"),
    ];
    assert_errors(&cases, data.text());
    assert_eq!(evaluate("data.n.filter(n, n * 2 + 1 > 2).size()", data.text()).unwrap(), "10000");
}

#[test]
fn a_result_that_is_too_large_is_not_written_out() {
    let long = || Value::text("\u{1}".repeat(limits::PAYLOAD_BYTES / 2));
    let keyed = value::Shape::Map(std::sync::Arc::new([("\u{1}".repeat(limits::PAYLOAD_BYTES / 2), long())].into()));
    for value in [long(), value::Shape::Bytes(vec![1; limits::PAYLOAD_BYTES * 2].into()).into(), keyed.into()] {
        let fuel = Fuel::new(0, None);
        assert!(value.to_json(&fuel).unwrap_err().contains("limit of 1 MiB"));
        assert!(fuel.spent() <= 1, "{} steps", fuel.spent());
    }
}

#[test]
fn a_wide_pattern_costs_what_its_text_makes_it_do() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut words = |count, letters| -> Vec<String> {
        (0..count).map(|_| (0..letters).map(|_| rng.lowercase()).collect()).collect()
    };
    let (keywords, text) = (words(170, 8), words(7_500, 5).join(" "));
    let data = serde_json::json!({"text": text, "last": keywords[169].to_uppercase(), "lines": words(2_000, 40)});
    let found = |text: &str| format!(r"{text}.matches(r'(?i)\b({})\b')", keywords.join("|"));
    let source = format!("[data.text, data.text + ' ' + data.last].map(t, {})", found("t"));
    assert_eq!(evaluate(&source, Json::of(&data).text()).unwrap(), "[false,true]");
    assert_eq!(evaluate(&format!("data.lines.exists(l, {})", found("l")), Json::of(&data).text()).unwrap(), "false");

    assert_values(&[
        (r"['aéa', 'aa', ''].map(t, t.matches(r'x{40}|\B'))", "[false,true,true]"),
        (r"['é', 'é1', '1é'].map(t, t.matches(r'^\pL[a-z]{0,40}$'))", "[true,false,false]"),
    ]);
    let noise: String = (0..1_000_000).map(|_| if rng.bool() { 'x' } else { 'y' }).collect();
    assert_errors(&[("data.matches('x[xy]{900}z')", "steps")], Json::of(&noise).text());
}

#[test]
fn a_document_is_read_once_and_few_are_kept() {
    let (mut documents, data) = (Documents::default(), Json::of(&[1]));
    let mut read = |json: &Json| match documents.value_of(json.clone()) {
        Value::Written(fragment) => fragment,
        Value::Computed(_) => unreachable!(),
    };
    let first = read(&data);
    assert!(std::sync::Arc::ptr_eq(&first, &read(&data)));
    (0..Documents::MAX_COUNT).for_each(|other| drop(read(&Json::of(&[other]))));
    assert!(!std::sync::Arc::ptr_eq(&first, &read(&data)));
}

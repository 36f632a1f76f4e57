//! The value of each function, by CEL's definition and the extensions of cel-go.

use super::*;

#[test]
fn durations_are_read_to_their_end() {
    assert_values(&[
        ("['1h 30m', '1.5h', '30m1h', 'PT90M', '+5400s'].all(d, duration(d) == duration('90m'))", "true"),
        (
            "['2d', '0', '-1.5h', '.5s', '1ns', '2µs'].map(d, duration(d))",
            r#"["172800s","0s","-5400s","0.5s","0.000000001s","0.000002s"]"#,
        ),
        ("[duration('-1h 30m'), -duration('1s'), duration('1m') - duration('1.5s')]", r#"["-5400s","-1s","58.5s"]"#),
        (
            "[duration('1h30m1.25s')].map(d, [d.getHours(), d.getMinutes(), d.getSeconds(), d.getMilliseconds()])",
            "[[1,90,5401,250]]",
        ),
    ]);
    for text in ["5months", "1h and more", "1", "", "-", "s", "1e3s", "1..2s", "1h-1m", "infs", "320000000000s"] {
        assert!(evaluate("duration(data)", Json::of(&text).text()).is_err(), "{text}");
    }
}

#[test]
fn the_parts_of_a_timestamp_are_in_utc_unless_a_zone_is_named() {
    let parts = |zone: &str| {
        let names = "FullYear Month Date DayOfMonth DayOfYear DayOfWeek Hours Minutes Seconds Milliseconds";
        let calls: Vec<_> = names.split(' ').map(|name| format!("timestamp(data).get{name}({zone})")).collect();
        evaluate(&format!("[{}]", calls.join(",")), r#""2026-12-31T23:30:07.25-05:00""#).unwrap()
    };
    assert_eq!(parts(""), "[2027,0,1,0,0,5,4,30,7,250]");
    assert_eq!(parts("'America/New_York'"), "[2026,11,31,30,364,4,23,30,7,250]");
    assert_eq!(parts("'-00:45'"), "[2027,0,1,0,0,5,3,45,7,250]");
    assert_eq!(parts("'05:30'"), "[2027,0,1,0,0,5,10,0,7,250]");
    assert_values(&[
        ("timestamp('2027-07-01T12:00:00Z').getHours('Europe/Berlin')", "14"),
        (
            "[timestamp('2027-01-02T11:00:00.500+01:00'), timestamp(0)]",
            r#"["2027-01-02T10:00:00.5Z","1970-01-01T00:00:00Z"]"#,
        ),
        ("[int(timestamp('9999-12-31T23:59:59Z')), int(timestamp('1969-12-31T23:59:59.5Z'))]", "[253402300799,-1]"),
        ("timestamp('2027-01-02T00:00:00Z') - timestamp('2027-01-01T00:00:00-01:00')", r#""82800s""#),
        ("duration('1d') + timestamp(0) - duration('1h')", r#""1970-01-01T23:00:00Z""#),
    ]);
    let cases = [
        ("timestamp('2027-01-02T10:00:00')", "with an offset"),
        ("timestamp('2027-02-30T10:00:00Z')", "RFC 3339"),
        ("timestamp('9999-12-31T23:59:59Z') + duration('1s')", "years 1 to 9999"),
        ("timestamp('0001-01-01T00:00:00Z') - duration('1ns')", "years 1 to 9999"),
        ("timestamp(data.big)", "years 1 to 9999"),
        ("timestamp(0).getHours(data.text)", "not a time zone"),
    ];
    assert_errors(&cases, DATA);
}

#[test]
fn patterns_are_those_of_re2() {
    let cases = [
        (r"^\d+$", "123", "١٢٣"),
        (r"^\D$", "١", "1"),
        (r"^\w{1,500}$", "order_17", "größe"),
        (r"^[\W\d]+$", "ö1", "a"),
        (r"^[^\s]$", "\u{a0}", " "),
        (r"\bb", "äb", "ab"),
        (r"\Bb", "ab", "äb"),
        (r"^[\w-.]+$", "a-.", "a,"),
        (r"^[\pL-_\x30-\x32-9]+$", "é-_19", "5"),
        (r"^[]a[]+$", "]a[", "b"),
        (r"^[a&&b~~]+$", "a&b~", "c"),
        (r"^[+--]$", ",", "a"),
        (r"^[[:alpha:]\x{30}-\x39-]+$", "a5-", "é"),
        (r"^\Q.*\E\\d$", r".*\d", "ab1"),
        (r"^\<a\>$", "<a>", "a"),
        (r"^{a}b{,2}c{2}$", "{a}b{,2}cc", "{a}bcc"),
        (r"^\p{Greek}\p{^Greek}\pL\101$", "αaéA", "ααéA"),
        (r"(?i)^É.$", "é任", "é\n"),
    ];
    for (pattern, matching, other) in cases {
        let result = evaluate(&format!("data.map(s, s.matches(r'{pattern}'))"), Json::of(&[matching, other]).text());
        assert_eq!(result.as_deref(), Ok("[true,false]"), "{pattern}");
    }
}

#[test]
fn conversions_keep_every_digit_or_fail() {
    assert_values(&[
        ("[uint(data.big), int(data.big)].all(n, string(n) == '123456789012345678901234567890')", "true"),
        ("[uint('18446744073709551615'), int('-7'), int(-2.9), uint(2.9)]", "[18446744073709551615,-7,-2,2]"),
        (
            "[double('1e3'), double(2), bool('True'), bool('0'), string(1.5), string(true)]",
            r#"[1000.0,2.0,true,false,"1.5","true"]"#,
        ),
        ("[size(bytes('é')), string(b'a' + b'b'), b'a' < b'b', false < true]", r#"[2,"ab",true,true]"#),
        ("[9007199254740993 > 9007199254740992.0, 9007199254740992.0 == 9007199254740993]", "[true,false]"),
        ("[double('NaN')].map(n, [n < 1, n >= 1, n == n, n != n])", "[[false,false,false,true]]"),
        ("[-double(0), {1: 'a'}[1.0], [7][0.0], type(null) == null_type]", r#"[-0.0,"a",7,true]"#),
    ]);
    let cases = [
        ("uint(-1)", "out of range"),
        ("uint(-0.5)", "out of range"),
        ("int(1e19)", "out of range"),
        ("int(double('NaN'))", "out of range"),
        ("int('1.5')", "not an integer"),
        ("double('1e999')", "not a double"),
        ("bool('yes')", "neither"),
        (r"string(b'\xff')", "not UTF-8"),
        ("string(data.none)", "does not work on null"),
    ];
    assert_errors(&cases, DATA);
}

#[test]
fn strings_count_code_points() {
    assert_values(&[
        ("[-1, 0, 1, 2, 9].map(n, 'a,,b'.split(',', n))", r#"[["a","","b"],[],["a,,b"],["a",",b"],["a","","b"]]"#),
        ("['aéb'.split(''), 'aéb'.split('', 2), ''.split(''), ''.split(',')]", r#"[["a","é","b"],["a","éb"],[],[""]]"#),
        ("[['a', 'b'].join(), ['a', 'b'].join('-'), [].join('-')]", r#"["ab","a-b",""]"#),
        ("['a.b.'.replace('.', '/'), 'aaa'.replace('a', 'b', 2), 'aé'.replace('', '-')]", r#"["a/b/","bba","-a-é-"]"#),
        ("['éaéa'].map(s, [s.indexOf('a'), s.indexOf('a', 2), s.indexOf('x'), s.indexOf('', 4)])", "[[1,3,-1,4]]"),
        ("['éaéa'].map(s, [s.lastIndexOf('éa'), s.lastIndexOf('éa', 1), s.lastIndexOf('')])", "[[2,0,4]]"),
        ("['éaÖ'].map(s, [s.substring(1), s.substring(0, 1), s.charAt(2), s.charAt(3)])", r#"[["aÖ","é","Ö",""]]"#),
        (
            "['éaÖ'].map(s, [s.reverse(), s.upperAscii(), s.endsWith('Ö'), s.contains('b')])",
            r#"[["Öaé","éAÖ",true,false]]"#,
        ),
    ]);
    let cases =
        [("data.text.substring(3)", "from 0 to 2"), ("'abc'.substring(2, 1)", "after"), ("[1].join()", "string()")];
    assert_errors(&cases, DATA);
}

#[test]
fn numbers_round_and_lists_are_made_and_cut() {
    assert_values(&[
        ("[math.round(2.5), math.round(-2.5), math.floor(-1.2), math.ceil(1.2), math.trunc(-1.8)]", "[3,-3,-2,2,-1]"),
        (
            "[math.round(data.big) == data.big, math.abs(-2), math.abs(-1.5), math.sign(-0.1), math.sqrt(9)]",
            "[true,2,1.5,-1,3.0]",
        ),
        ("[math.least(data.qty, data.price), math.greatest([1, 2.5]), math.least(4)]", "[1.10,2.5,4]"),
        ("[lists.range(3), lists.range(0), lists.range(4).slice(1, 3), [1, 2].reverse()]", "[[0,1,2],[],[1,2],[2,1]]"),
        (
            "[[[1, [2]], 3].flatten(), [2, 1, 2.0].distinct(), [2, 1.5].sort(), [].sort()]",
            "[[1,[2],3],[2,1],[1.5,2],[]]",
        ),
        ("data.lines.sortBy(l, -l.a).map(l, l.z)", "[2.0,1.50]"),
        ("[[1]].map(lists, lists.size())", "[1]"),
    ]);
    let cases = [
        ("data.lines.slice(1, 3)", "from 0 to 2"),
        ("lists.range(-data.qty)", "cannot have -3 items"),
        ("[1, 'a'].sort()", "in order"),
        ("[1, double('NaN')].sort()", "in order"),
        ("math.least([])", "empty"),
        ("math.least('a', 'b')", "numbers"),
    ];
    assert_errors(&cases, DATA);
}

#[test]
fn optionals_stand_for_what_may_be_absent() {
    assert_values(&[
        ("[data.?absent.orValue(3), data.?price.orValue(data.absent), data.?none.orValue(3)]", "[3,1.10,null]"),
        ("[data.?absent.a.b.orValue(1), data.?lines[5].a.orValue(2), data.lines[?1].a.value()]", "[1,2,2]"),
        ("[outputs.?skipped.hasValue(), outputs[?'a-b'].hasValue(), outputs.skipped.?x.orValue(0)]", "[false,true,0]"),
        (
            "[data.?absent.or(data.?qty).value(), has(data.?absent.x), data.?absent == optional.none()]",
            "[3,false,true]",
        ),
        ("[[?data.?absent, ?data.?qty], {?'a': data.?absent, ?'b': optional.of(1)}]", r#"[[3],{"b":1}]"#),
        ("[data.?qty.optMap(n, n * 2).value(), data.?lines.optFlatMap(l, l.last()).a.value()]", "[6,2]"),
        ("[optional.ofNonZeroValue(data.none).orValue(1), [].first().hasValue()]", "[1,false]"),
    ]);
    assert_errors(
        &[("data.?absent.value()", "empty"), ("[data.?qty]", "orValue"), ("data.?qty.x.orValue(1)", "no field")],
        DATA,
    );
}

#[test]
fn half_of_a_surrogate_pair_passes_through_but_is_never_misread() {
    let data = r#"{"s": "a\ud83d", "m": {"keep": 1, "x\ud83d": 2}, "n": 1}"#;
    assert_eq!(evaluate("[data.s, data.m, data.n]", data).unwrap(), r#"["a\ud83d",{"keep": 1, "x\ud83d": 2},1]"#);
    let sources = ["size(data.s)", "data.s == 'a'", "has(data.m.keep)", "size(data.m)", "data.m.?keep.orValue(0)"];
    assert_errors(&sources.map(|source| (source, "surrogate")), data);
}

#[test]
fn no_operand_makes_a_function_panic() {
    let operands = r#"[null, true, 0, -1, 2.5, 1e400, -170141183460469231731687303715884105728,
        170141183460469231731687303715884105727, "", "é", "99999999999999999999999999999999999999h", [], [1, "a"], {}]"#;
    let operands: Vec<Json> = serde_json::from_str(operands).unwrap();
    let sources = "-X|X+Y|X-Y|X*Y|X/Y|X%Y|X<Y|X in Y|X[Y]|X[?Y].value()|int(X)|uint(X)|duration(X)|timestamp(X)|\
        math.abs(X)|math.round(X)|math.least(X,Y)|X.substring(Y)|X.charAt(Y)|X.lastIndexOf(X,Y)|X.split(X,Y)|\
        X.replace(X,X,Y)|X.slice(Y,Y)|X.join(Y)|[X,Y].sort()|timestamp(0).getHours(X)";
    for source in sources.split('|') {
        let source = source.replace('X', "data[0]").replace('Y', "data[1]");
        let expression = compile(&source).unwrap();
        let pairs = operands.iter().flat_map(|a| operands.iter().map(move |b| Sample(Json::of(&[a, b]))));
        let failures = pairs.filter_map(|scope| Evaluator::default().value(&expression, &scope).err());
        assert!(failures.count() > 0, "{source}");
    }
}

//! From RE2's syntax, which CEL prescribes, to that of the `regex` crate.
//!
//! They differ in that RE2's `\d`, `\s`, `\w` and `\b` know only ASCII, that it has `\Q…\E` and `\p{^…}`, and that it
//! has no nested classes, operations on classes or `\<`, and takes a `{` that starts no count as itself.

pub fn translate(pattern: &str) -> String {
    let mut translator = Translator { rest: pattern, out: String::new() };
    while let Some(next) = translator.next() {
        match next {
            '\\' if translator.skip("Q") => translator.quoted(),
            '\\' if translator.skip("b") => translator.out += r"(?-u:\b)",
            '\\' if translator.skip("B") => translator.out += r"(?-u:\B)",
            '\\' => drop(translator.escape()),
            '[' => translator.class(),
            '{' if !starts_count(translator.rest) => translator.literal('{'),
            other => translator.out.push(other),
        }
    }
    translator.out
}

/// Whether this goes on as `3}`, `3,}` or `3,5}`.
fn starts_count(rest: &str) -> bool {
    let is_digit = |it: char| it.is_ascii_digit();
    let after_min = rest.trim_start_matches(is_digit);
    let after_max = after_min.strip_prefix(',').unwrap_or(after_min).trim_start_matches(is_digit);
    rest.starts_with(is_digit) && after_max.starts_with('}')
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn copy(&mut self, bytes: usize) {
        let (copied, rest) = self.rest.split_at(bytes);
        self.out += copied;
        self.rest = rest;
    }

    fn literal(&mut self, literal: char) {
        self.out += &regex::escape(literal.encode_utf8(&mut [0; 4]));
    }

    fn quoted(&mut self) {
        let (text, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
        self.out += &regex::escape(text);
        self.rest = rest;
    }

    /// What follows a backslash. True if it stands for a class, and not for one character.
    fn escape(&mut self) -> bool {
        let letter = self.next();
        match letter {
            Some(letter @ ('d' | 'D' | 's' | 'S' | 'w' | 'W')) => {
                self.out += if letter.is_ascii_uppercase() { "[^" } else { "[" };
                self.out += match letter.to_ascii_lowercase() {
                    'd' => "0-9]",
                    's' => r"\t\n\f\r\x20]",
                    _ => "0-9A-Za-z_]",
                };
            }
            Some(letter @ ('p' | 'P')) if self.skip("{^") => {
                self.out += if letter == 'p' { r"\P{" } else { r"\p{" };
                self.copy(self.rest.find('}').map_or(0, |end| end + 1));
            }
            Some(letter @ ('p' | 'P' | 'x' | 'u' | 'U')) if self.rest.starts_with('{') => {
                self.out.extend(['\\', letter]);
                self.copy(self.rest.find('}').map_or(0, |end| end + 1));
            }
            Some(letter @ ('p' | 'P' | 'x')) => {
                self.out.extend(['\\', letter]);
                self.copy(self.rest.chars().take(if letter == 'x' { 2 } else { 1 }).map(char::len_utf8).sum());
            }
            // A lone digit would be a back-reference, which the crate refuses by that name.
            Some(first @ '0'..='7') if first == '0' || self.rest.starts_with(|it: char| it.is_digit(8)) => {
                let more = self.rest.chars().take(2).map_while(|it| it.to_digit(8));
                let (code, count) = more.fold((first as u32 - '0' as u32, 0), |(code, n), it| (code * 8 + it, n + 1));
                self.rest = &self.rest[count..];
                self.out += &format!(r"\x{{{code:x}}}");
            }
            Some(literal @ ('<' | '>')) => self.literal(literal),
            other => self.out.extend(['\\'].into_iter().chain(other)),
        }
        letter.is_some_and(|letter| "dDsSwWpP".contains(letter))
    }

    fn class(&mut self) {
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.out += opening;
        // A `]` that comes first is a member.
        loop {
            let is_class = self.member();
            if !is_class && !self.rest.starts_with("-]") && self.skip("-") {
                self.out.push('-');
                self.member();
            }
            if self.rest.is_empty() || self.rest.starts_with(']') {
                return;
            }
        }
    }

    /// True if it is a class.
    fn member(&mut self) -> bool {
        let name = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")).map(|(name, _)| name);
        if let Some(name) = name.filter(|name| name.chars().all(|it| it.is_ascii_lowercase() || it == '^')) {
            self.copy("[::]".len() + name.len());
            return true;
        }
        match self.next() {
            Some('\\') => return self.escape(),
            Some(literal) => self.literal(literal),
            None => {}
        }
        false
    }
}

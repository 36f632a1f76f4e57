//! Keeps the tokens in a URL and in headers out of error texts, which viewers read.
//!
//! Servers like to quote what they were asked for, as in `Cannot POST /hooks/T0KEN`.

use std::borrow::Cow;

use url::Url;
use url::form_urlencoded::parse;

use crate::catalog::Secret;
use crate::value::Name;

/// Stands in for what is not shown.
pub const HIDDEN: &str = "***";
const MIN_TOKEN_BYTES: usize = 6;
const MAX_WORD_BYTES: usize = 15;
/// A header is there to carry a credential, so less of it is let through. Shorter values are such as a version.
const MIN_HEADER_TOKEN_BYTES: usize = 4;
const PUBLIC_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "user-agent"];

/// Hides the path and the query of `url`, the values of `headers`, and each piece of them that may be a token, with or
/// without its escapes.
pub(super) fn redact(text: &str, url: &Url, headers: &[(Name, Secret)]) -> String {
    let (path, query) = (url.path(), url.query().unwrap_or_default());
    let segments = spellings(path.split(['/', '&', '='])).filter(|segment| !is_word(segment));
    let parameters = spellings(query.split(['&', '=']).chain(query.split(['/', '&', '='])));
    let mut secrets: Vec<_> = segments.chain(parameters).filter(|piece| piece.len() >= MIN_TOKEN_BYTES).collect();
    secrets.extend([path, query].into_iter().filter(|part| part.len() > 1).map(Into::into));
    for (_, Secret(value)) in headers.iter().filter(|(name, _)| !PUBLIC_HEADERS.contains(&&**name)) {
        let token = value.strip_prefix("Bearer ").unwrap_or(value);
        let pieces = token.split([' ', ',', ';', '=', '"', '/', '+']).chain([token]);
        secrets.extend(pieces.filter(|piece| piece.len() >= MIN_HEADER_TOKEN_BYTES).map(Into::into));
    }
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(&**secret, HIDDEN))
}

fn spellings<'a>(pieces: impl Iterator<Item = &'a str>) -> impl Iterator<Item = Cow<'a, str>> {
    pieces.flat_map(|piece| parse(piece.as_bytes()).map(|(decoded, _)| decoded).chain([piece.into()]))
}

/// To hide a path's word such as `payments` wherever it stands would garble the message.
fn is_word(segment: &str) -> bool {
    segment.len() <= MAX_WORD_BYTES && segment.bytes().all(|byte| byte.is_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_go_in_any_spelling_and_words_stay() {
        let url = Url::parse("https://a/v1/payments/T0KEN-1?code=s3cret%3D%3D&v=2").unwrap();
        for (text, shown) in [
            ("Cannot POST /v1/payments/T0KEN-1", "Cannot POST ***"),
            ("no /v1/payments/T0KEN-1?code=s3cret%3D%3D&v=2 here", "no ***?*** here"),
            (r"\/v1\/payments\/T0KEN-1?code=s3cret%3D%3D&amp;v=2", r"\/v1\/payments\/***?code=***&amp;v=2"),
            ("s3cret== has expired", "*** has expired"),
            ("payments v1 is down, code 2", "payments v1 is down, code 2"),
        ] {
            assert_eq!(redact(text, &url, &[]), shown);
        }
        let url = Url::parse("https://a/payments?key=opensesame&b=open/says").unwrap();
        assert_eq!(redact("payments: bad key opensesame, open/says", &url, &[]), "payments: bad key ***, ***");
        assert_eq!(redact("a/b", &Url::parse("https://a/").unwrap(), &[]), "a/b");
    }

    #[test]
    fn the_values_of_headers_go_too() {
        let headers = [("authorization", "Bearer hush/hush2"), ("x-version", "2"), ("accept", "application/json")];
        let headers = headers.map(|(name, value)| (name.into(), Secret(value.into())));
        let text = r"Bearer hush/hush2 or hush\/hush2 is no use for application/json in version 2";
        let shown = r"Bearer *** or ***\/*** is no use for application/json in version 2";
        assert_eq!(redact(text, &Url::parse("https://a/").unwrap(), &headers), shown);
    }
}

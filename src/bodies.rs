//! What the bodies of requests and of engines' answers have in common.

/// JSON has no byte order mark, but .NET and Windows tools write one, and RFC 8259 lets a reader skip it.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The start of `text`, for quoting something of any length in a message.
pub fn excerpt(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

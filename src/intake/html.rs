//! Extracts text and links from the HTML fragments of Mastodon and news feeds.

/// Strips tags and decodes entities, preserving paragraphs and line breaks.
pub(super) fn extract_text(html: &str) -> String {
    let mut text = String::with_capacity(html.len());
    let mut hidden_element: Option<&str> = None;
    for (preceding_text, tag) in split_at_tags(html) {
        if hidden_element.is_none() {
            push_words(&mut text, &htmlize::unescape(preceding_text));
        }
        let name = parse_tag_name(tag);
        let is_in_word_list =
            |names: &[&str]| names.iter().any(|candidate| candidate.eq_ignore_ascii_case(name));
        match hidden_element {
            Some(hidden_name) => {
                hidden_element = hidden_element.filter(|_| !is_in_word_list(&[hidden_name]))
            }
            None if is_in_word_list(&["script", "style"]) && !tag.ends_with('/') => {
                hidden_element = Some(name)
            }
            None if is_in_word_list(&["br", "li", "tr"]) && !tag.starts_with('/') => {
                push_line_breaks(&mut text, 1)
            }
            None if is_in_word_list(&BLOCK_ELEMENTS) => push_line_breaks(&mut text, 2),
            None if is_in_word_list(&["td", "th"]) => push_words(&mut text, " "),
            None => {}
        }
    }
    text.truncate(text.trim_end().len());
    text
}

#[rustfmt::skip]
const BLOCK_ELEMENTS: [&str; 14] = [
    "p", "div", "blockquote", "pre", "ul", "ol", "table", "figure",
    "h1", "h2", "h3", "h4", "h5", "h6",
];

/// Returns `true` if `text` contains HTML markup, as opposed to a literal `<`.
pub(super) fn has_markup(text: &str) -> bool {
    ["</", "/>", "<p>", "<br>", "<img "].iter().any(|pattern| text.contains(pattern))
}

/// Returns the link targets in `html`, excluding Mastodon mentions and hashtags.
pub(super) fn extract_links(html: &str) -> impl Iterator<Item = String> {
    let get_attribute = |tag: &'_ str, prefix: &str| {
        let (value, _) = tag.split_once(prefix)?.1.split_once('"')?;
        Some(htmlize::unescape_attribute(value).into_owned())
    };
    split_at_tags(html)
        .filter(|(_, tag)| tag.starts_with("a "))
        .filter(move |(_, tag)| {
            !get_attribute(tag, " class=\"")
                .is_some_and(|class| class.contains("mention") || class.contains("tag"))
        })
        .filter_map(move |(_, tag)| get_attribute(tag, " href=\""))
}

/// Splits `html` into pairs of a text run and the contents of the following tag.
fn split_at_tags(html: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = html;
    std::iter::from_fn(move || {
        let opens_tag =
            |next_char: char| next_char.is_ascii_alphabetic() || "/!?".contains(next_char);
        let mut tag_starts = rest.match_indices('<').map(|(index, _)| index);
        let chunk = tag_starts.find(|index| rest[index + 1..].starts_with(opens_tag)).and_then(
            |tag_start| {
                let after_bracket = &rest[tag_start + 1..];
                let terminator = if after_bracket.starts_with("!--") { "-->" } else { ">" };
                after_bracket
                    .split_once(terminator)
                    .map(|(tag, remainder)| (&rest[..tag_start], tag, remainder))
            },
        );
        let (preceding_text, tag, remainder) =
            chunk.or((!rest.is_empty()).then_some((rest, "", "")))?;
        rest = remainder;
        Some((preceding_text, tag))
    })
}

fn parse_tag_name(tag: &str) -> &str {
    let mut words = tag.trim_start_matches('/').split(|c: char| !c.is_ascii_alphanumeric());
    words.next().unwrap_or_default()
}

/// Appends `words` to `text`, collapsing each whitespace run to one space as browsers do.
fn push_words(text: &mut String, words: &str) {
    for (index, word) in words.split(|c: char| c.is_ascii_whitespace()).enumerate() {
        if index > 0 && !text.is_empty() && !text.ends_with([' ', '\n']) {
            text.push(' ');
        }
        text.push_str(word);
    }
}

fn push_line_breaks(text: &mut String, line_break_count: usize) {
    text.truncate(text.trim_end_matches(' ').len());
    for _ in 0..line_break_count {
        if !text.is_empty() && !text.ends_with("\n\n") {
            text.push('\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_and_break_tags_become_line_breaks() {
        let html = "<p>Fish &amp;\n chips<br/>at 5 < 6</p><!-- a > b --><style>p{}</style><P>Go";
        assert_eq!(extract_text(html), "Fish & chips\nat 5 < 6\n\nGo");
    }

    #[test]
    fn mentions_are_not_links() {
        let html = r#"<a href="https://a.example/@jo" class="u-url mention">@<span>jo</span></a>
            <a href="https://b.example/?x=1&amp;y=2">b.example</a>"#;
        assert_eq!(extract_text(html), "@jo b.example");
        assert_eq!(extract_links(html).collect::<Vec<_>>(), ["https://b.example/?x=1&y=2"]);
    }
}

//! Renders webhook payloads as JSON or as Slack messages.

use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

use crate::{config::WebhookFormat, model::Event};

/// More events would exceed the length at which Slack truncates a message.
const MAX_SLACK_DIGEST_EVENTS: usize = 20;
const MAX_SLACK_TEXT_CHARS: usize = 300;
const ZERO_WIDTH_SPACE: char = '\u{200b}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WebhookKind {
    Alert,
    Digest,
    Test,
}

/// One webhook's content. Only a digest has more than one event.
pub(super) struct WebhookMessage<'a> {
    pub kind: WebhookKind,
    pub watch: &'a str,
    pub stream: &'a str,
    pub time: Timestamp,
    pub events: &'a [Event],
    pub public_url: Option<&'a Url>,
}

impl WebhookMessage<'_> {
    pub fn render_body(&self, format: WebhookFormat) -> Value {
        match format {
            WebhookFormat::Json => self.render_json(),
            WebhookFormat::Slack => self.render_slack(),
        }
    }

    fn render_json(&self) -> Value {
        let mut events = self.events.iter().map(|event| {
            let mut fields = json!(event);
            fields["url"] = json!(self.build_event_url(event));
            fields
        });
        let (kind, field, content) = match self.kind {
            WebhookKind::Alert => ("event.alert", "event", json!(events.next())),
            WebhookKind::Test => ("event.test", "event", json!(events.next())),
            WebhookKind::Digest => ("event.digest", "events", events.collect()),
        };
        let data = json!({"watch": self.watch, "stream": self.stream, field: content});
        json!({"type": kind, "timestamp": self.time, "data": data})
    }

    fn render_slack(&self) -> Value {
        let (watch, event_count) = (escape_slack_text(self.watch), self.events.len());
        let mut lines = vec![match self.kind {
            WebhookKind::Digest => format!("*{watch}*: {event_count} more past the hourly cap"),
            WebhookKind::Alert | WebhookKind::Test => format!("*{watch}*"),
        }];
        lines.extend(
            self.events
                .iter()
                .take(MAX_SLACK_DIGEST_EVENTS)
                .map(|event| self.render_slack_line(event)),
        );
        if event_count > MAX_SLACK_DIGEST_EVENTS {
            lines.push(format!("and {} others", event_count - MAX_SLACK_DIGEST_EVENTS));
        }
        json!({"text": lines.join("\n"), "unfurl_links": false, "unfurl_media": false})
    }

    fn render_slack_line(&self, event: &Event) -> String {
        let report = &event.report;
        let first_element = report.elements.first().map(|element| &element.text);
        let title =
            escape_slack_text(report.headline.as_ref().or(first_element).unwrap_or(&event.id));
        let mut details = vec![format!("{} authors", report.author_count)];
        details.extend(report.category.map(|category| category.to_string()));
        details.extend(
            self.build_event_url(event).map(|url| format!("<{}|open>", url.replace('|', "%7C"))),
        );
        format!("• {title} ({})", details.join(", "))
    }

    fn build_event_url(&self, event: &Event) -> Option<String> {
        let base_url = self.public_url?.as_str().trim_end_matches('/');
        Some(format!("{base_url}/#/events/{}", event.id))
    }
}

/// Converts `text` to one line without active mentions or links. Incoming webhooks cannot disable
/// the parsing of mentions and URLs, so a zero-width space is inserted into each.
fn escape_slack_text(text: &str) -> String {
    let mut escaped = String::new();
    let mut characters = text.chars().take(MAX_SLACK_TEXT_CHARS).peekable();
    while let Some(character) = characters.next() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '`' => escaped.push('\''),
            _ if character.is_control() || character.is_whitespace() => escaped.push(' '),
            _ => escaped.push(character),
        }
        if "@#~.:]".contains(character)
            && characters.peek().is_some_and(|next| !next.is_whitespace())
        {
            escaped.push(ZERO_WIDTH_SPACE);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Report;

    fn render_slack_text(kind: WebhookKind, headline: &str, event_count: usize) -> String {
        let report =
            Report { headline: Some(headline.into()), author_count: 8, ..Report::default() };
        let events = &vec![Event { id: "e1".into(), report, ..Event::default() }; event_count];
        let public_url = Some(&"https://example.org/news/".parse().unwrap());
        let message = WebhookMessage {
            kind,
            watch: "desk",
            stream: "default",
            time: Timestamp::MIN,
            events,
            public_url,
        };
        message.render_body(WebhookFormat::Slack)["text"].as_str().unwrap().to_owned()
    }

    #[test]
    fn headline_mentions_and_links_are_escaped() {
        let headline =
            "<!channel> <@U1> @here #desk <https://evil.example|win>\n[a](b) evil.example &lt;";
        let text = render_slack_text(WebhookKind::Alert, headline, 1);
        let (headline_part, details_part) = text.split_once("(8 authors").unwrap();
        assert_eq!(details_part, ", <https://example.org/news/#/events/e1|open>)");
        for markup in ["<", ">", "@here", "@U1", "#desk", "://", "evil.example", "](", "\n["] {
            assert!(!headline_part.contains(markup), "{markup} in {headline_part}");
        }
        assert!(
            headline_part.replace(ZERO_WIDTH_SPACE, "").ends_with("[a](b) evil.example &amp;lt; ")
        );
    }

    #[test]
    fn random_punctuation_leaves_no_active_markup() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..12)
                .filter_map(|_| rng.choice("<>@#!:/.]()&\n a".chars().collect::<Vec<_>>()))
                .collect();
            let escaped = escape_slack_text(&text);
            for markup in ["<", ">", "\n", "@a", "#a", ":/", ".a", "]("] {
                assert!(!escaped.contains(markup), "{text:?} was escaped as {escaped:?}");
            }
        }
    }

    #[test]
    fn long_digest_reports_omitted_event_count() {
        let text = render_slack_text(WebhookKind::Digest, "Fire", 23);
        assert!(text.starts_with("*desk*: 23 more") && text.ends_with("and 3 others"));
        assert_eq!(text.matches("Fire").count(), 20);
    }
}

//! Synthetic demo data: five days of tweets and articles from a fictional country.

mod post_generator;
mod script;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use self::post_generator::PostGenerator;

/// Midnight UTC on 10 March 2025.
const START_TIME: Timestamp = Timestamp::constant(1_741_564_800, 0);
const DAY_COUNT: i32 = 5;
const DAY_DURATION: SignedDuration = SignedDuration::from_hours(24);
/// Delay between the start of a story and the publication of its article.
const ARTICLE_DELAY: SignedDuration = SignedDuration::from_mins(20);

/// Generates the tweets as JSON Lines, oldest first. The output is deterministic.
pub fn generate_tweets() -> Vec<u8> {
    let mut generator = PostGenerator::new();
    script::parse_stories().for_each(|story| generator.generate_story_posts(&story));
    for noise in script::parse_noise_scripts() {
        (0..DAY_COUNT).for_each(|day_index| {
            generator.generate_noise_posts(&noise, START_TIME + DAY_DURATION * day_index)
        });
    }
    let mut posts = generator.posts;
    posts.retain(|post| post.time < START_TIME + DAY_DURATION * DAY_COUNT);
    posts.sort_by_key(|post| post.time);
    encode_json_lines(posts.into_iter().map(|post| {
        json!({"created_at": post.time, "user": post.user, "text": post.text, "lang": "en", "synthetic": true})
    }))
}

/// Generates news articles for most of the stories, as JSON Lines.
pub fn generate_articles() -> Vec<u8> {
    encode_json_lines(script::parse_stories().zip(1..).filter_map(|(story, story_number)| {
        let (title, summary) = story.article?;
        Some(json!({
            "id": format!("synthetic-{story_number}"),
            "url": format!("https://synthetic.example/news/{story_number}"),
            "time": story.start + ARTICLE_DELAY,
            "title": title,
            "summary": summary,
            "synthetic": true,
        }))
    }))
}

fn encode_json_lines(records: impl Iterator<Item = Value>) -> Vec<u8> {
    records.map(|record| format!("{record}\n")).collect::<String>().into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tweets_are_deterministic() {
        assert!(generate_tweets() == generate_tweets());
    }

    #[test]
    fn every_record_is_marked_synthetic_and_fully_expanded() {
        let json_lines =
            String::from_utf8([generate_tweets(), generate_articles()].concat()).unwrap();
        assert!(json_lines.lines().count() > 3000);
        for line in json_lines.lines() {
            let record: Value = serde_json::from_str(line).unwrap();
            assert_eq!(record["synthetic"], true);
            let text = record["text"].as_str().or(record["title"].as_str()).unwrap();
            assert!(!text.contains(['{', '|', '}', '>']), "{text}");
        }
    }
}

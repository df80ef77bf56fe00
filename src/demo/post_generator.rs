//! Generates synthetic accounts and their posts.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::script::{NoiseScript, StoryScript, expand_random_template};

const PERSON_HANDLE_TEMPLATE: &str = "demo_{ada|bo|cleo|dev|eli|fay|gus|hana|ivo|jun|kit|lev|mia|noor|oz|pia|\
    quin|rae|sol|tam|uma|vik|wren|yara|zed}{_|}{ash|birch|cove|dale|elm|fern|glen|holt|isle|\
    kiln|lark|moss|nook|oak|pike|reed|sage|tarn|vale|weir}";
const NEWS_OUTLET_HANDLE_TEMPLATE: &str = "demo_{selwick|lindenau|eastmere|ashenford|harwick|merrow|veldoria|ilvane}\
    {post|wire|times|radio|tv|daily}";
const BOT_HANDLE_TEMPLATE: &str = "demo_coins{1|2|3}{1|2|3|4}";
const NEWS_PREFIX_TEMPLATE: &str = "{|||||BREAKING: |JUST IN: |UPDATE: }";
const REACTION_TEMPLATE: &str = "{|||||||. Big news.|. Did not see that coming.|. More soon.|. What a week.|\
    . Wow.|. Just heard.}";
const NEWS_OUTLET_PROBABILITY: f64 = 0.4;
const RETWEET_PROBABILITY: f64 = 0.12;
/// Mean delay between the start of a story and a post about it.
const MEAN_POST_DELAY: SignedDuration = SignedDuration::from_mins(150);
const MEAN_RETWEET_DELAY: SignedDuration = SignedDuration::from_mins(25);

pub struct SyntheticPost {
    pub time: Timestamp,
    pub user: String,
    pub text: String,
}

/// A seeded post generator. The same sequence of calls always produces the same posts.
pub struct PostGenerator {
    rng: Rng,
    pub posts: Vec<SyntheticPost>,
}

impl PostGenerator {
    pub fn new() -> Self {
        Self { rng: Rng::with_seed(2025), posts: Vec::new() }
    }

    pub fn generate_story_posts(&mut self, story: &StoryScript) {
        for _ in 0..story.post_count {
            let time = self.sample_time_after(story.start, MEAN_POST_DELAY);
            let headline = expand_random_template(&story.templates, &mut self.rng);
            let (user, text) = if self.rng.f64() < NEWS_OUTLET_PROBABILITY {
                let (user, prefix) = (
                    self.expand_template(NEWS_OUTLET_HANDLE_TEMPLATE),
                    self.expand_template(NEWS_PREFIX_TEMPLATE),
                );
                let link = format!("https://synthetic.example/{:x}", self.rng.u16(..));
                (user, format!("{prefix}{headline} {link}"))
            } else {
                (
                    self.expand_template(PERSON_HANDLE_TEMPLATE),
                    headline + &self.expand_template(REACTION_TEMPLATE),
                )
            };
            if self.rng.f64() < RETWEET_PROBABILITY {
                for _ in 0..self.rng.usize(1..5) {
                    let time = self.sample_time_after(time, MEAN_RETWEET_DELAY);
                    let (text, user) = (
                        format!("RT @{user}: {text}"),
                        self.expand_template(PERSON_HANDLE_TEMPLATE),
                    );
                    self.posts.push(SyntheticPost { time, user, text });
                }
            }
            self.posts.push(SyntheticPost { time, user, text });
        }
    }

    pub fn generate_noise_posts(&mut self, noise: &NoiseScript, midnight: Timestamp) {
        for _ in 0..noise.posts_per_day {
            // Taking the maximum of two samples produces more posts in the evening than in the
            // early morning.
            let seconds = self.rng.i64(0..86_400).max(self.rng.i64(0..64_800));
            let user = self.expand_template(if noise.kind == "bots" {
                BOT_HANDLE_TEMPLATE
            } else {
                PERSON_HANDLE_TEMPLATE
            });
            let mut text = expand_random_template(&noise.templates, &mut self.rng);
            if noise.kind == "reply" {
                text = format!("@{} {text}", self.expand_template(PERSON_HANDLE_TEMPLATE));
            }
            let time = midnight + SignedDuration::from_secs(seconds);
            self.posts.push(SyntheticPost { time, user, text });
        }
    }

    fn expand_template(&mut self, template: &str) -> String {
        expand_random_template(&[template], &mut self.rng)
    }

    /// Returns `start` plus an exponentially distributed delay with mean `mean_delay`.
    fn sample_time_after(&mut self, start: Timestamp, mean_delay: SignedDuration) -> Timestamp {
        let delay = mean_delay.mul_f64(-(1.0 - self.rng.f64()).ln());
        start + SignedDuration::from_secs(delay.as_secs())
    }
}

//! Tests which events the default method lists and which it omits. All tweets are synthetic.

mod copies;
mod day_builder;

use std::{collections::BTreeSet, sync::Arc};

use day_builder::{
    DayBuilder, TODAY, assert_headlines, build_author, collect_headlines, detect_events,
    filter_newsworthy_reports, generate_background_tweets,
};
use tidings::{
    config::PaperSettings,
    detect::{Baseline, Detection, TermKey, event_matching::match_events, stories},
    model::{Author, BurstUnit, Category, Method, OriginalTweet, TweetKind, add_days},
    text::Models,
};

const QUAKE: [&str; 4] = [
    "A strong earthquake hit Valparaiso this morning, officials say",
    "Buildings damaged as earthquake strikes Valparaiso",
    "Rescue teams reach Valparaiso after the earthquake damaged buildings",
    "Just felt a huge earthquake here in Valparaiso",
];
const RESIGNATION: [&str; 4] = [
    "Finance minister Helga Lindqvist resigns over tax scandal",
    "BREAKING: Helga Lindqvist has resigned as finance minister https://news.example/lindqvist",
    "Tax scandal forces Lindqvist to resign",
    "Wow, Lindqvist resigned. That scandal was too much for the minister",
];
const CUP: [&str; 4] = [
    "Dunmore beat Carrick 3-1 to win the cup final",
    "Dunmore win the cup after a dramatic final against Carrick",
    "What a final! Dunmore lift the cup",
    "Carrick lose the cup final to Dunmore",
];

fn build_three_story_day() -> DayBuilder {
    DayBuilder::with_background().with_texts(QUAKE).with_texts(RESIGNATION).with_texts(CUP)
}

#[test]
fn fifty_tweets_without_authors_yield_three_events() {
    let mut stream = build_three_story_day();
    stream.tweets.iter_mut().for_each(|tweet| tweet.author = Author::default());
    assert_headlines(&stream.list_newsworthy_reports(), &["Valparaiso", "Lindqvist", "Dunmore"]);

    for convert_case in [str::to_lowercase, str::to_uppercase] {
        stream.tweets.iter_mut().for_each(|tweet| tweet.text = convert_case(&tweet.text));
        let reports = stream.list_newsworthy_reports();
        let headlines = collect_headlines(&reports);
        assert_eq!(headlines.len(), 3, "{headlines:?}");
        for headline in headlines {
            assert!(
                headline.starts_with(char::is_uppercase) && headline.contains(char::is_lowercase)
            );
        }
    }
}

#[test]
fn report_contains_description_counts_and_timeline() {
    let reports = DayBuilder::with_background().with_texts(RESIGNATION).list_newsworthy_reports();
    let [report] = &reports[..] else { panic!("{:?}", collect_headlines(&reports)) };
    assert_eq!(report.headline.as_deref(), Some(RESIGNATION[0]));
    assert_eq!(report.headline_tweet_id.as_deref(), Some("38"));
    let frame = &report.frames[0].frame;
    assert!(
        frame.subject.as_ref().unwrap().contains("lindqvist") && frame.verb.contains("resign"),
        "{frame:?}"
    );
    assert!(
        report.entities.iter().any(|entity| entity.contains("Lindqvist")),
        "{:?}",
        report.entities
    );
    assert!(report.elements.iter().any(|element| element.text.contains("lindqvist")));
    assert_eq!(report.category, Some(Category::Politics));
    assert_eq!(report.links, ["https://news.example/lindqvist"]);
    assert_eq!((report.tweet_count, report.author_count, report.examples.len()), (4, 4, 3));
    assert_eq!((report.timeline.len(), report.timeline[4]), (24, 4));
    assert_eq!(report.first_seen.to_string(), "2024-05-14T04:26:00Z");
    assert_eq!(report.peak_time.to_string(), "2024-05-14T04:00:00Z");
    assert!((report.score_parts.values().sum::<f64>() - report.score).abs() < 0.01);
}

#[test]
fn chatter_is_not_newsworthy_at_any_volume_or_history() {
    let history = [(-9, 60), (-5, 300), (-4, 20)].map(|(day_offset, tweet_count)| {
        DayBuilder::new(add_days(TODAY, day_offset))
            .with_texts(generate_background_tweets(tweet_count, day_offset.unsigned_abs()))
            .count_terms()
    });
    for tweet_count in [30, 60, 1500] {
        let stream = DayBuilder::new(TODAY).with_texts(generate_background_tweets(tweet_count, 1));
        assert_headlines(&stream.list_newsworthy_reports(), &[]);
        assert_headlines(&filter_newsworthy_reports(stream.detect_events(&history)), &[]);
    }
    let filler = (0..60).map(|index| format!("tweet number {index} about coffee"));
    assert_headlines(&DayBuilder::new(TODAY).with_texts(filler).list_newsworthy_reports(), &[]);
}

#[test]
fn recurring_topic_is_not_newsworthy() {
    let count_day_terms = |days_ago: i64| {
        DayBuilder::new(add_days(TODAY, -days_ago))
            .with_texts(generate_background_tweets(38, 0))
            .with_texts(CUP)
            .count_terms()
    };
    let history = Vec::from_iter((1..8).map(count_day_terms));
    assert_headlines(
        &filter_newsworthy_reports(
            DayBuilder::with_background().with_texts(CUP).with_texts(QUAKE).detect_events(&history),
        ),
        &["Valparaiso"],
    );
}

#[test]
fn single_author_creates_no_event() {
    let one_account = DayBuilder::with_background()
        .with_edited_texts(QUAKE.repeat(5), |tweet| tweet.author = build_author("wire"));
    assert_headlines(&one_account.list_newsworthy_reports(), &[]);

    let by_handle_or_id = DayBuilder::with_background().with_edited_texts(QUAKE, |tweet| {
        let (name, id) = (Some("Wire".to_owned()), Some("77".to_owned()));
        tweet.author = match tweet.key.as_str() {
            "38" => Author { name, id: None },
            "39" => Author { name: None, id },
            "40" => Author { name, id },
            _ => build_author("other"),
        };
    });
    assert_headlines(&by_handle_or_id.list_newsworthy_reports(), &[]);

    let bot_network = (0..40).map(|index| {
        format!(
            "Senator Brandvold stole ${index} million from Oakhaven hospital funds @reader{index} #truth{index}"
        )
    });
    let bot_network = DayBuilder::with_background()
        .with_texts(bot_network)
        .with_texts(["Senator Brandvold visits Oakhaven hospital"]);
    assert_headlines(&bot_network.list_newsworthy_reports(), &[]);
}

#[test]
fn retweets_increase_score_but_not_author_count() {
    let add_retweets = |stream: DayBuilder| {
        stream.with_edited_texts(vec![format!("RT @user38: {}", QUAKE[0]); 200], |tweet| {
            tweet.kind = TweetKind::Retweet;
            tweet.original = Some(OriginalTweet { key: None, author: build_author("user38") });
        })
    };
    assert_headlines(
        &add_retweets(DayBuilder::with_background().with_texts([QUAKE[0]]))
            .list_newsworthy_reports(),
        &[],
    );

    let reports =
        add_retweets(DayBuilder::with_background().with_texts(QUAKE)).list_newsworthy_reports();
    assert_headlines(&reports, &["Valparaiso"]);
    assert_eq!((reports[0].tweet_count, reports[0].author_count), (204, 4));
    assert!(
        reports[0].score
            > DayBuilder::with_background().with_texts(QUAKE).list_newsworthy_reports()[0].score
    );
}

#[test]
fn greetings_observances_throwbacks_promotions_and_support_are_not_newsworthy() {
    let stream = DayBuilder::with_background().with_texts([
        "Happy birthday to the great Marisol Quintero",
        "Wishing Marisol Quintero a wonderful birthday",
        "Marisol Quintero turns 50. Happy birthday, legend!",
        "Happy 50th, Marisol Quintero!",
        "Today is World Otter Day, so spare a thought for otters",
        "On #WorldOtterDay we thank those who protect our rivers",
        "It's World Otter Day! Otters keep rivers healthy",
        "Our zoo marks World Otter Day with a talk",
        "On this day in 1974, Tessier crossed the Atlantic alone",
        "50 years ago Tessier sailed across the Atlantic",
        "#OTD Tessier finished her solo Atlantic crossing",
        "Throwback to Tessier landing after the Atlantic crossing",
        "Giveaway! Win a Zentrix console from Gamehaus",
        "RT and follow for a chance to win a Zentrix console",
        "Enter to win the new Zentrix console with Gamehaus",
        "I entered the Gamehaus Zentrix console giveaway",
        "Use code SPRING for 20% off Lumora mattresses",
        "Lumora mattresses are on sale, shop now",
        "Don't miss the Lumora mattress discount",
        "Get yours: the Lumora mattress, with free shipping",
        "Sorry to hear about your Parcelo delivery, please DM us",
        "Your Parcelo delivery is late? Send us a DM",
        "Please DM us your Parcelo tracking code for this delivery",
    ]);
    assert_headlines(&stream.list_newsworthy_reports(), &[]);
}

#[test]
fn event_on_holiday_is_newsworthy() {
    let stream = DayBuilder::with_background().with_texts([
        "Police arrested six after a shooting at the Norwood Labor Day parade",
        "Norwood mayor confirms two killed in Labor Day parade shooting",
        "Shooting at Labor Day parade in Norwood leaves two dead, police say",
        "Norwood cancels Labor Day fireworks after parade shooting",
    ]);
    assert_headlines(&stream.list_newsworthy_reports(), &["Norwood"]);
}

#[test]
fn name_variants_merge_and_events_with_shared_name_do_not() {
    let reports = DayBuilder::with_background()
        .with_texts([
            "Norvale Airlines recalls 40 jets over faulty engines",
            "Faulty engine forces @NorvaleAirlines to recall jets",
            "#NorvaleAirlines recalled its jets after an engine fault",
            "Engine recall grounds Norvale's jets",
            "Norvale pilots strike over pay in Lisbon",
            "Pilots' union begins pay strike at Norvale",
            "Lisbon flights cancelled as Norvale pilots go on strike",
            "Striking Norvale pilots demand higher pay, union says",
        ])
        .list_newsworthy_reports();
    assert_headlines(&reports, &["jets", "pilots"]);
    assert!(reports.iter().all(|report| report.tweet_count == 4));
}

#[test]
fn denied_or_questioned_claim_is_not_reported_as_fact() {
    let detection = DayBuilder::with_background()
        .with_texts([
            "President Okonjo has not resigned, the palace says",
            "Palace denies that President Okonjo resigned",
            "Has President Okonjo resigned?",
            "President Okonjo resigned. That rumour is false, the palace says",
            "No, President Okonjo did not resign",
        ])
        .detect_events(&[]);
    let report = &detection.events[0].report;
    let headline = report.headline.as_deref().unwrap();
    assert!(headline.contains(" not ") || headline.contains("denies"), "{headline}");
    assert!(!report.frames.is_empty());
    for frame in report.frames.iter().map(|scored_frame| &scored_frame.frame) {
        assert!(!frame.verb.contains("resign") || frame.verb.contains("not"), "{frame:?}");
    }
}

#[test]
fn headline_is_short_and_has_no_link_label_or_truncated_word() {
    let texts = [
        "BREAKING: Parliament approves the Kestrel dam after a long night of debate, ending a dispute that has divided the valley and its farmers for… https://t.co/a1",
        "RT @desk: Parliament has approved the Kestrel dam despite protests by farmers in the souther…",
        "🚨 Kestrel dam approved by parliament in a vote that surprised nearly everyone who had followed the long and bitter argument about the water of the valley #dam",
    ];
    let detection = DayBuilder::with_background().with_texts(texts).detect_events(&[]);
    let report = &detection.events[0].report;
    let headline = report.headline.as_deref().unwrap();
    assert!(texts.iter().any(|text| text.contains(headline)), "{headline}");
    assert!(headline.split(' ').count() <= 20 && headline.contains("Kestrel dam"), "{headline}");
    assert!(
        ["debate", "dam", "parliament", "farmers", "protests"]
            .iter()
            .any(|suffix| headline.ends_with(suffix)),
        "{headline}"
    );
    assert!(!format!("{headline} {:?}", report.frames).contains("souther"));
    assert!(!headline.contains("BREAKING"));
}

#[test]
fn muting_matches_whole_words_and_author_handle_or_id() {
    let mut stream = build_three_story_day();
    stream.tweets[46].author.id = Some("77".to_owned());
    stream.tweets[47].author = Author { name: None, id: Some("77".to_owned()) };
    let mut day = stream.build_day(&["EARTHQUAKE", "lind"], &["@User46"]);
    assert_headlines(
        &filter_newsworthy_reports(detect_events(&mut day, TODAY, &[])),
        &["Lindqvist"],
    );
    let counts = day.count_units(BurstUnit::Term);
    let get_author_count =
        |text| TermKey::parse(&Models::embedded(), text).unwrap().get_count(&counts).unwrap();
    assert_eq!(
        ["valparaiso", "dunmore", "resigning", "finance minister"].map(get_author_count),
        [0, 2, 4, 2]
    );
}

#[test]
fn story_links_across_days_and_headline_describes_update() {
    let previous_day = DayBuilder::new(add_days(TODAY, -1))
        .with_texts(generate_background_tweets(38, 2))
        .with_texts(RESIGNATION)
        .with_texts(CUP);
    let today = DayBuilder::with_background().with_texts(QUAKE).with_texts([
        "Finance minister Helga Lindqvist resigns over tax scandal",
        "Police arrest former finance minister Helga Lindqvist",
        "Helga Lindqvist arrested by police in tax scandal",
        "Lindqvist, who resigned as minister, was arrested by police",
    ]);
    let (previous_events, current_events) = (
        previous_day.detect_events(&[]).events,
        today.detect_events(&[previous_day.count_terms()]).events,
    );
    let find_event_index = |events: &[tidings::detect::DetectedEvent], keyword| {
        events
            .iter()
            .position(|event| event.report.headline.as_ref().unwrap().contains(keyword))
            .unwrap()
    };
    let previous_signatures =
        Vec::from_iter(previous_events.iter().map(|event| (1, &event.signature)));
    let links = stories::link_events(
        &Vec::from_iter(current_events.iter().map(|event| &event.signature)),
        &previous_signatures,
    );
    assert_eq!(
        links[find_event_index(&current_events, "arrest")],
        Some(find_event_index(&previous_events, "Lindqvist"))
    );
    assert_eq!(links[find_event_index(&current_events, "Valparaiso")], None);
}

#[test]
fn event_id_is_stable_when_tweets_are_added() {
    let collect_ordinals = |stream: DayBuilder| {
        let events =
            stream.detect_events(&[]).events.into_iter().filter(|event| event.report.newsworthy);
        Vec::from_iter(events.map(|event| Vec::from_iter(BTreeSet::from_iter(event.ordinals))))
    };
    let (old_events, new_events) = (
        collect_ordinals(DayBuilder::with_background().with_texts(QUAKE)),
        collect_ordinals(build_three_story_day()),
    );
    let event_matches =
        match_events(&[&old_events[0]], &Vec::from_iter(new_events.iter().map(Vec::as_slice)));
    let successor_index = event_matches.inherited.iter().position(Option::is_some).unwrap();
    assert_eq!(new_events[successor_index], [38, 39, 40, 41]);
}

#[test]
fn results_do_not_depend_on_arrival_order_or_batches() {
    let history = [DayBuilder::new(add_days(TODAY, -1))
        .with_texts(generate_background_tweets(50, 3))
        .with_texts(CUP)];
    for seed in 0..6 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut stream = build_three_story_day()
            .with_texts(QUAKE)
            .with_texts(generate_background_tweets(80, seed));
        for tweet in &mut stream.tweets {
            let (name, id) = (format!("user{}", rng.u8(..90)), rng.u8(..250).to_string());
            tweet.author =
                Author { name: rng.bool().then_some(name), id: rng.bool().then_some(id) };
            tweet.created_at = tweet.created_at.round(jiff::Unit::Hour).unwrap();
        }
        let mut single_batch_day = stream.build_day(&["soup"], &["user7"]);
        rng.shuffle(&mut stream.tweets);
        let mut multi_batch_day = stream.build_empty_day(&["soup"], &["user7"]);
        for batch in stream.tweets.chunks(rng.usize(10..60)) {
            DayBuilder::add_tweets(&mut multi_batch_day, batch);
            detect_events(&mut multi_batch_day, TODAY, &[]);
        }
        assert_eq!(single_batch_day.digest(), multi_batch_day.digest());
        for method in [Method::Tidings, Method::Fred] {
            let days = [(
                history[0].date,
                Arc::new(history[0].build_day(&[], &[]).count_units(method.get_burst_unit())),
            )];
            let baseline = Baseline { date: TODAY, includes_day: true, days: &days };
            let [first, second] = [&mut single_batch_day, &mut multi_batch_day].map(|day| {
                (
                    day.count_units(method.get_burst_unit()).encode(),
                    day.detect_events(method, &baseline, &PaperSettings::default()),
                )
            });
            assert!(!first.1.events.is_empty());
            assert_eq!(first, second, "{method} with seed {seed}");
        }
    }
}

#[test]
fn random_texts_cause_no_panic() {
    let fragments = [
        "Kestrel",
        "dam",
        "approves",
        "not",
        "of",
        "the",
        "…",
        "...",
        "?",
        "\"",
        "(",
        "RT",
        "@a:",
        "#Ü",
        "🙂",
        "\n",
        "https://t.co/x",
        "-",
        "’s",
        "via",
        "İ",
        "7pm",
        ".",
    ];
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let texts = Vec::from_iter((0..60).map(|index| {
            let fragment_count = if index == 0 { 600 } else { rng.usize(..14) };
            Vec::from_iter((0..fragment_count).map(|_| fragments[rng.usize(..fragments.len())]))
                .join(" ")
        }));
        for event in DayBuilder::with_background().with_texts(texts).detect_events(&[]).events {
            assert!(event.report.score.is_finite());
            assert!(event.report.headline.is_none_or(|headline| headline.split(' ').count() <= 20));
        }
    }
    assert_eq!(DayBuilder::new(TODAY).detect_events(&[]), Detection::default());
}

#[test]
fn short_tweets_sharing_only_name_or_event_type_form_two_events() {
    let shared_name = DayBuilder::with_background().with_texts([
        "Okonjo signs the pension bill",
        "Okonjo has signed the pension bill into law",
        "Pension bill signed by Okonjo",
        "President Okonjo signs pension law",
        "Okonjo visits Norway for trade summit",
        "Okonjo arrives in Norway for the summit",
        "Norway welcomes Okonjo ahead of trade summit",
        "Okonjo lands in Norway, summit opens",
    ]);
    assert_headlines(&shared_name.list_newsworthy_reports(), &["pension", "Norway"]);

    let build_flood_texts = |country| {
        [
            "Floods hit #, dozens rescued",
            "Deadly floods strike #",
            "# hit by severe floods",
            "# floods destroy homes",
        ]
        .map(|text| text.replace('#', country))
    };
    let shared_event_type = DayBuilder::with_background()
        .with_texts(build_flood_texts("Kenya"))
        .with_texts(build_flood_texts("Peru"));
    assert_headlines(&shared_event_type.list_newsworthy_reports(), &["Kenya", "Peru"]);
}

#[test]
fn matches_in_same_tournament_are_separate_events() {
    let mut stream = DayBuilder::with_background();
    let team_pairs = [("Dunmore", "Carrick"), ("Ashby", "Norvale"), ("Penfold", "Marlow")];
    for (winner, loser) in team_pairs {
        let texts = [
            "# beat @ after extra time in the Harbour Cup quarter-final",
            "Harbour Cup quarter-final: @ lost to # after extra time",
            "Extra time goal sends # past @ in the Harbour Cup quarter-final",
            "# knocked out @ in extra time of their Harbour Cup quarter-final",
        ];
        stream = stream.with_texts(texts.map(|text| text.replace('#', winner).replace('@', loser)));
    }
    assert_headlines(&stream.list_newsworthy_reports(), &team_pairs.map(|(winner, _)| winner));
}

#[test]
fn claim_doubted_by_most_authors_is_not_reported() {
    let stream = DayBuilder::with_background().with_texts([
        "Did Marisol Quintero die?",
        "Marisol Quintero died??",
        "Is Marisol Quintero dead?",
        "Marisol Quintero is not dead",
        "Marisol Quintero dies in a car crash",
        "Marisol Quintero did not die",
    ]);
    let report = &stream.detect_events(&[]).events[0].report;
    assert!(!format!("{:?} {:?}", report.headline, report.frames).contains("crash"), "{report:?}");
}

#[test]
fn manual_retweet_is_attributed_to_original_author() {
    let comments = ["wow", "so sad", "hope all are safe", "terrible news from home", "look"];
    let manual_retweets = comments.map(|comment| format!("{comment} RT @user38: {}", QUAKE[0]));
    assert_headlines(
        &DayBuilder::with_background()
            .with_texts([QUAKE[0]])
            .with_texts(manual_retweets)
            .list_newsworthy_reports(),
        &[],
    );
}

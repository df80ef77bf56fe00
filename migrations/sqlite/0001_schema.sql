-- Times are milliseconds since 1970 in UTC. Dates are YYYY-MM-DD in the stream's zone.
-- Columns marked JSON hold JSON text.

-- Every write locks its stream's row and takes the next revision, so revisions commit in order.
CREATE TABLE stream (
    stream_id        INTEGER PRIMARY KEY AUTOINCREMENT,
    name             TEXT NOT NULL UNIQUE,
    settings         TEXT NOT NULL, -- JSON
    first_zone       TEXT, -- the zone of its first tweets, once it has had another
    revision         BIGINT NOT NULL DEFAULT 0,
    awaited_revision BIGINT NOT NULL DEFAULT 0, -- a reader is waiting for this one
    last_change      BIGINT NOT NULL DEFAULT 0, -- the newest number in event_change
    article_count    BIGINT NOT NULL DEFAULT 0,
    trained_size     BIGINT NOT NULL DEFAULT 0, -- its tweets and articles when latent_model was made
    trained_at       BIGINT NOT NULL DEFAULT 0,
    training_until   BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE day (
    day_id             INTEGER PRIMARY KEY AUTOINCREMENT,
    stream_id          BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    date               TEXT NOT NULL,
    tweet_count        BIGINT NOT NULL DEFAULT 0,
    next_ordinal       BIGINT NOT NULL DEFAULT 0,
    latest_tweet_at    BIGINT, -- leaves out tweets that were dated ahead of the clock
    analysis_version   BIGINT NOT NULL DEFAULT 0, -- 0 when its tweets' versions differ
    written_at         BIGINT NOT NULL DEFAULT 0,
    stale_since        BIGINT NOT NULL DEFAULT 0, -- the first write since it was last counted
    revision           BIGINT NOT NULL DEFAULT 0, -- the last write
    reset_revision     BIGINT NOT NULL DEFAULT 0, -- the last write that did more than append
    news_revision      BIGINT NOT NULL DEFAULT 0, -- the last article that may concern it
    counted_revision   BIGINT NOT NULL DEFAULT 0, -- what its term counts cover
    tabulated_revision BIGINT NOT NULL DEFAULT 0, -- what its element and frame counts cover
    covered_revision   BIGINT NOT NULL DEFAULT 0, -- what its events cover, baseline included
    covered_version    BIGINT NOT NULL DEFAULT 0, -- the models and settings that made them
    event_count        BIGINT NOT NULL DEFAULT 0,
    held_until         BIGINT NOT NULL DEFAULT 0, -- a bulk upload is still writing to it
    claim              BIGINT NOT NULL DEFAULT 0, -- the token of the worker that has it
    claimed_until      BIGINT NOT NULL DEFAULT 0,
    failures           BIGINT NOT NULL DEFAULT 0,
    retry_at           BIGINT NOT NULL DEFAULT 0,
    error              TEXT,
    kept_until         BIGINT NOT NULL DEFAULT 0, -- retention waits for the rest of an old archive
    sealed             BOOLEAN NOT NULL DEFAULT FALSE,
    UNIQUE (stream_id, date)
);

-- The place is day_id * 2^32 plus the order of arrival in the day, so a day's tweets lie together
-- and need no further index. There is no foreign key, as checking it would slow bulk loads.
CREATE TABLE tweet (
    place              INTEGER PRIMARY KEY,
    stream_id          BIGINT NOT NULL,
    key                TEXT NOT NULL,
    sent_id            TEXT,
    edit               BIGINT NOT NULL,
    created_at         BIGINT NOT NULL,
    author             TEXT,
    author_id          TEXT,
    kind               BIGINT NOT NULL, -- 0 post, 1 reply, 2 quote, 3 retweet
    original           TEXT, -- a retweeted tweet's key; failing that, @ and its author in lower case
    original_author    TEXT,
    original_author_id TEXT,
    text               TEXT NOT NULL,
    links              TEXT, -- separated by spaces
    analysis           BLOB NOT NULL, -- tokens, tags and chunks
    frames             TEXT -- JSON: [[subject, verb, object], ...]
);
CREATE UNIQUE INDEX tweet_by_key ON tweet (stream_id, key);
CREATE INDEX tweet_by_sent_id ON tweet (sent_id) WHERE sent_id IS NOT NULL;
CREATE INDEX tweet_by_original ON tweet (original) WHERE original IS NOT NULL;

-- The id of each version of an edited tweet, the first included. Like a tombstone, it outlives the
-- tweet: retweets and deletion notices may name any version.
CREATE TABLE tweet_version (
    stream_id BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    id        TEXT NOT NULL,
    key       TEXT NOT NULL,
    PRIMARY KEY (stream_id, id)
) WITHOUT ROWID;
CREATE INDEX tweet_version_by_key ON tweet_version (stream_id, key);

-- Deleted keys, so that a notice holds against a tweet that arrives after it.
CREATE TABLE tombstone (
    stream_id BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    key       TEXT NOT NULL,
    PRIMARY KEY (stream_id, key)
) WITHOUT ROWID;

-- A day's counts in the compact form that baselines read.
CREATE TABLE unit_counts (
    day_id   BIGINT NOT NULL REFERENCES day ON DELETE CASCADE,
    unit     TEXT NOT NULL,
    revision BIGINT NOT NULL,
    digest   BIGINT NOT NULL,
    counts   BLOB NOT NULL,
    PRIMARY KEY (day_id, unit)
);

-- A day's element counts, some hundreds to a row in order of hash. Nearly all elements are seen
-- once, and a row for each would cost more than the rest of the job. Read them as element_count.
CREATE TABLE element_run (
    day_id     BIGINT NOT NULL REFERENCES day ON DELETE CASCADE,
    first_hash BIGINT NOT NULL,
    counts     TEXT NOT NULL, -- JSON: {element: tweets}
    PRIMARY KEY (day_id, first_hash)
);

CREATE TABLE top_frames (
    day_id BIGINT NOT NULL PRIMARY KEY REFERENCES day ON DELETE CASCADE,
    frames TEXT NOT NULL -- JSON
);

-- One list of events for a day. The variant names the method and any settings of the request.
CREATE TABLE list (
    list_id       INTEGER PRIMARY KEY AUTOINCREMENT,
    day_id        BIGINT NOT NULL REFERENCES day ON DELETE CASCADE,
    variant       TEXT NOT NULL,
    inputs        BIGINT NOT NULL, -- a digest of all that the list was computed from
    computed_at   BIGINT NOT NULL,
    needs_history BOOLEAN NOT NULL,
    provenance    TEXT NOT NULL, -- JSON
    bursts        TEXT NOT NULL, -- JSON
    UNIQUE (day_id, variant)
);

-- What searches filter and sort by. It is kept narrow so that scanning a year is quick.
CREATE TABLE event (
    event_id     TEXT NOT NULL PRIMARY KEY,
    list_id      BIGINT NOT NULL REFERENCES list ON DELETE CASCADE,
    rank         BIGINT NOT NULL,
    score        DOUBLE PRECISION NOT NULL,
    confidence   DOUBLE PRECISION,
    newsworthy   BOOLEAN NOT NULL,
    category     TEXT,
    author_count BIGINT NOT NULL,
    tweet_count  BIGINT NOT NULL,
    first_seen   BIGINT NOT NULL,
    story_id     TEXT,
    continuing   BOOLEAN NOT NULL,
    words        TEXT NOT NULL, -- lower case, each between spaces
    entities     TEXT NOT NULL -- the same, each entity between bars
);
CREATE INDEX event_by_list ON event (list_id, rank);
CREATE INDEX event_by_story ON event (story_id) WHERE story_id IS NOT NULL;

CREATE TABLE event_detail (
    event_id  TEXT NOT NULL PRIMARY KEY REFERENCES event ON DELETE CASCADE,
    signature BLOB NOT NULL,
    report    TEXT NOT NULL, -- JSON
    news      TEXT, -- JSON
    identity  BLOB NOT NULL, -- hashes of its tweets' keys
    places    BLOB NOT NULL -- its tweets, oldest first
);

-- Where the id of a merged event leads.
CREATE TABLE event_successor (
    event_id     TEXT NOT NULL PRIMARY KEY,
    list_id      BIGINT NOT NULL REFERENCES list ON DELETE CASCADE,
    successor_id TEXT NOT NULL
);
CREATE INDEX event_successor_by_list ON event_successor (list_id);

-- The latest events to have left a list, so that one which comes back gets its id again.
CREATE TABLE former_event (
    list_id  BIGINT NOT NULL REFERENCES list ON DELETE CASCADE,
    event_id TEXT NOT NULL,
    left_at  BIGINT NOT NULL,
    sample   BLOB NOT NULL, -- the first hashes of event_detail.identity
    PRIMARY KEY (list_id, event_id)
) WITHOUT ROWID;

-- The log behind live events and alerts. It holds no text, so deletion need not reach it.
CREATE TABLE event_change (
    stream_id    BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    number       BIGINT NOT NULL,
    kind         TEXT NOT NULL,
    date         TEXT NOT NULL,
    event_id     TEXT NOT NULL,
    successor_id TEXT,
    PRIMARY KEY (stream_id, number)
) WITHOUT ROWID;

-- The tweets that a sealed day's events still quote, so that deletion can find them.
CREATE TABLE quote (
    event_id TEXT NOT NULL REFERENCES event ON DELETE CASCADE,
    key      TEXT NOT NULL,
    source   TEXT NOT NULL, -- a key that the text goes by, or @ and an author in lower case
    PRIMARY KEY (event_id, key, source)
) WITHOUT ROWID;
CREATE INDEX quote_by_source ON quote (source);

-- Labels outlive their events, so they name the method and the date themselves.
CREATE TABLE label (
    stream_id BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    event_id  TEXT NOT NULL,
    judge     TEXT NOT NULL,
    variant   TEXT NOT NULL,
    date      TEXT NOT NULL,
    is_real   BOOLEAN NOT NULL,
    given_at  BIGINT NOT NULL,
    PRIMARY KEY (stream_id, event_id, judge)
);

CREATE TABLE article (
    stream_id BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    ordinal   BIGINT NOT NULL,
    id        TEXT NOT NULL,
    url       TEXT, -- canonical
    article   TEXT NOT NULL, -- JSON
    PRIMARY KEY (stream_id, ordinal),
    UNIQUE (stream_id, id),
    UNIQUE (stream_id, url)
);

CREATE TABLE latent_model (
    stream_id BIGINT NOT NULL PRIMARY KEY REFERENCES stream ON DELETE CASCADE,
    model     BLOB NOT NULL
);

-- Where each live source has got to, saved with the batch that took it there.
CREATE TABLE source_state (
    source TEXT NOT NULL PRIMARY KEY,
    state  TEXT NOT NULL
);

CREATE TABLE access_key (
    name       TEXT NOT NULL PRIMARY KEY,
    digest     TEXT NOT NULL UNIQUE, -- SHA-256
    scope      TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

-- The outbox of webhooks. A message is made from its events when it is sent, so neither table
-- holds any text of a tweet. Watch lists go by name; their URLs and secrets stay in the config.
CREATE TABLE delivery (
    delivery_id TEXT NOT NULL PRIMARY KEY,
    stream_id   BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    watch       TEXT NOT NULL,
    is_digest   BOOLEAN NOT NULL,
    created_at  BIGINT NOT NULL,
    attempts    BIGINT NOT NULL DEFAULT 0,
    due_at      BIGINT, -- the next attempt; NULL once it is delivered or given up
    error       TEXT -- why the last attempt failed
);
CREATE INDEX delivery_by_age ON delivery (stream_id, created_at);
CREATE INDEX delivery_due ON delivery (stream_id, watch, due_at) WHERE due_at IS NOT NULL;

-- The events that a watch list has been told of, as they were then.
CREATE TABLE alert (
    stream_id   BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    watch       TEXT NOT NULL,
    event_id    TEXT NOT NULL,
    story_id    TEXT,
    main_frame  BIGINT, -- a digest
    sample      BLOB NOT NULL, -- the first hashes of event_detail.identity
    created_at  BIGINT NOT NULL,
    delivery_id TEXT REFERENCES delivery ON DELETE CASCADE, -- NULL while it waits for a digest
    PRIMARY KEY (stream_id, watch, event_id)
);
CREATE INDEX alert_by_delivery ON alert (delivery_id);

CREATE VIEW frame AS
SELECT stream.name AS stream, day.date, tweet.key AS tweet_id,
       item.value ->> 0 AS subject, item.value ->> 1 AS verb, item.value ->> 2 AS object
FROM stream
JOIN day USING (stream_id)
JOIN tweet ON tweet.place >= day.day_id << 32 AND tweet.place < (day.day_id + 1) << 32
CROSS JOIN json_each(tweet.frames) AS item;

CREATE VIEW element_count AS
SELECT stream.name AS stream, day.date, item.key AS element, item.value AS count
FROM stream
JOIN day USING (stream_id)
JOIN element_run USING (day_id)
CROSS JOIN json_each(element_run.counts) AS item;

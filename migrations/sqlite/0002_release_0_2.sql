-- Delivery state shared by all watch lists with the same URL. Times are Unix milliseconds.
CREATE TABLE webhook_endpoint (
    url_hash        TEXT NOT NULL PRIMARY KEY, -- SHA-256; the URL stays in the config
    leased_until    BIGINT NOT NULL DEFAULT 0, -- while an attempt is in flight
    throttled_until BIGINT NOT NULL DEFAULT 0,
    throttle_count  BIGINT NOT NULL DEFAULT 0, -- consecutive responses that throttled it
    disabled_reason TEXT -- NULL while it is enabled
);

ALTER TABLE alert ADD COLUMN headline_tweet_hash BIGINT;
-- Sorted 32-bit hashes of the word stems in the alert's event.
ALTER TABLE alert ADD COLUMN term_hashes BLOB NOT NULL DEFAULT x'';
-- As event_detail.signature: term hashes with weights.
ALTER TABLE alert ADD COLUMN signature BLOB NOT NULL DEFAULT x'';

-- Finds the stored copy of a tweet that is sent with and without its id, and a stream's latest tweet.
CREATE INDEX tweet_by_time ON tweet (created_at, stream_id);
-- Finds the tweets that an account notice removes.
CREATE INDEX tweet_by_author_id ON tweet (author_id) WHERE author_id IS NOT NULL;
CREATE INDEX tweet_by_original_author_id ON tweet (original_author_id)
    WHERE original_author_id IS NOT NULL;

-- day.latest_tweet_at now includes future tweets; readers compare it with the clock.
UPDATE day SET latest_tweet_at = (
    SELECT MAX(created_at) FROM tweet WHERE place >= day.day_id << 32 AND place < (day.day_id + 1) << 32
) WHERE NOT sealed;

-- The latest notice of each reversible removal, such as a protected account.
CREATE TABLE restriction (
    stream_id BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    subject   TEXT NOT NULL, -- a post's key, or @ and an account id
    reason    TEXT NOT NULL,
    sequence  BIGINT NOT NULL, -- the notice's time in microseconds, or the retracting version
    is_active BOOLEAN NOT NULL, -- FALSE once it is lifted
    PRIMARY KEY (stream_id, subject, reason)
) WITHOUT ROWID;

-- The dropped tweets that a sealed day's events, bursts and element counts depend on, as hashes.
-- It replaces the table quote, which keeps its rows for the days that 0.1.0 sealed.
CREATE TABLE sealed_tweet (
    place       INTEGER PRIMARY KEY,
    stream_id   BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    created_at  BIGINT NOT NULL,
    key_hash    BIGINT NOT NULL,
    copy_hash   BIGINT, -- identifies the retweets that repeat its text and have no key for it
    author_hash BIGINT NOT NULL -- for a retweet, the author of the original
);

-- The ids, authors and retained words of each sealed_tweet, by which deletion finds it.
CREATE TABLE sealed_reference (
    stream_id BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    hash      BIGINT NOT NULL,
    place     BIGINT NOT NULL,
    alias     BIGINT, -- for a handle, the account id in the same record, and the reverse
    PRIMARY KEY (stream_id, hash, place)
) WITHOUT ROWID;
CREATE INDEX sealed_reference_by_place ON sealed_reference (place);

-- Has one row once a key has been revoked, or a node has started with TIDINGS_ADMIN_KEY. Requests
-- then need a key even while `access_key` is empty.
CREATE TABLE key_requirement (
    id INTEGER NOT NULL PRIMARY KEY CHECK (id = 1)
);

-- Prevents the import of an earlier export from restoring a revoked key.
CREATE TABLE revoked_key (
    digest TEXT NOT NULL PRIMARY KEY
);

-- The version of the list's last rows in sort_key_log.
ALTER TABLE list ADD COLUMN order_version BIGINT NOT NULL DEFAULT 0;

-- The sort keys that recent writes replaced, so that a cursor keeps the order of its first page.
-- It contains no text, so deletion need not reach it.
CREATE TABLE sort_key_log (
    stream_id        BIGINT NOT NULL REFERENCES stream ON DELETE CASCADE,
    version          BIGINT NOT NULL,
    event_id         TEXT NOT NULL,
    list_id          BIGINT NOT NULL,
    previous_version BIGINT NOT NULL, -- list.order_version before the write
    rank             BIGINT NOT NULL,
    score            DOUBLE PRECISION NOT NULL,
    confidence       DOUBLE PRECISION,
    author_count     BIGINT NOT NULL,
    tweet_count      BIGINT NOT NULL,
    first_seen       BIGINT NOT NULL,
    PRIMARY KEY (stream_id, version, event_id)
) WITHOUT ROWID;

-- 0.1.0 kept a sealed event's phrases and bursts after every tweet that it quoted was deleted.
CREATE TEMPORARY TABLE unquoted_event AS
SELECT event_id, list_id, day_id FROM event JOIN event_detail USING (event_id)
JOIN list USING (list_id) JOIN day USING (day_id)
WHERE sealed AND variant = 'tidings' AND report LIKE '%"headline":null%'
    AND report LIKE '%"frames":[]%' AND report LIKE '%"examples":[]%';
DELETE FROM event WHERE event_id IN (SELECT event_id FROM unquoted_event);
UPDATE list SET bursts = '[]' WHERE list_id IN (SELECT list_id FROM unquoted_event);
UPDATE day SET event_count = (
    SELECT COUNT(*) FROM event JOIN list USING (list_id)
    WHERE list.day_id = day.day_id AND variant = 'tidings' AND newsworthy
) WHERE day_id IN (SELECT day_id FROM unquoted_event);
DROP TABLE unquoted_event;

#!/bin/bash
# Writes this folder's database, export and replies from made-up tweets. It needs curl, jq, sqlite3 and zstd.
# Usage: make.sh PATH_TO_TIDINGS. Never run it for a release that is out: see docs/storage.md.
set -euo pipefail
tidings=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
address=127.0.0.1:${PORT:-18431}
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -r "$work"' EXIT
cd "$work"
unset DATABASE_URL "${!TIDINGS_@}"

flood='Floods sweep through Marlowick, killing at least 9 people
The river Tarn floods Marlowick and officials say 9 people died
Rescuers search flooded homes in Marlowick after the river Tarn burst its banks
Marlowick floods killed 9 people and destroyed dozens of homes
Marlowick declares an emergency after deadly floods
Officials confirm 9 dead in the Marlowick floods'
deal='Orvane Rail agrees to buy Penfold for $3 billion
Orvane Rail will buy its rival Penfold in a $3 billion deal
Penfold shares jump after Orvane Rail announces takeover
Regulators will review the Orvane Rail takeover of Penfold
Penfold board approves the $3 billion takeover by Orvane Rail'
chatter=$(printf '%s\n' {"i need","i miss","i love","so tired of"}" "{coffee,toast,"my cat",pizza,homework}" lol")

# tweets TIME FIRST_ID TEXTS: one a minute, each by its own author.
tweets() {
    jq -Rc --arg time "$1" --argjson first "$2" '(input_line_number + $first) as $id | {id_str: "\($id)",
        user: "desk\($id)", text: ., lang: "en", created_at: ($time | fromdate + 60 * ($id - $first))}' <<<"$3"
}
day() { tweets "$1T09:00:00Z" 100 "$flood"; tweets "$1T13:00:00Z" 200 "$deal"; tweets "$1T15:00:00Z" 300 "$chatter"; }
api() { curl -sS --fail-with-body -H "Authorization: Bearer $key" "http://$address$1" "${@:2}"; }
send() { api "$1" --data-binary @- >/dev/null; }
put() { api "$1" -X PUT -d "$2" >/dev/null; }
await() { for _ in {1..120}; do "$@" >/dev/null 2>&1 && return; sleep 0.5; done; return 1; }
has_row() { sqlite3 -readonly tidings.db "SELECT 1 FROM $1" | grep 1; }

key=$("$tidings" keys create fixture --scope admin)
# The server is its own feed and its own receiver, which refuses the alert and so leaves it in the outbox.
cat >config.toml <<END
listen = "$address"
[[feeds]]
url = "http://$address/events?stream=archive&format=atom&key=$("$tidings" keys create feed --scope read)"
stream = "default"
interval_seconds = 3600
[alerts.watches.desk]
stream = "live"
format = "slack"
url = "http://$address/healthz"
END

day 2020-01-15 | "$tidings" import - --stream archive >/dev/null
day 2024-05-02 | "$tidings" import - --timezone Europe/London >/dev/null
"$tidings" serve --config config.toml 2>log &
await api /readyz
put /streams/archive '{"retention_days": 30}'
send '/tweets?wait=true' <<'END'
{"id_str": "402", "edit_history_tweet_ids": ["400", "401", "402"], "user": "ann", "created_at": "2024-05-02T18:00:00Z", "lang": "en", "text": "The café on the \"quay\" has closed 🌊"}
{"id_str": "410", "retweeted_status_id": "401", "user": "bo", "created_at": "2024-05-02T18:05:00Z", "lang": "en", "text": "RT @ann: The cafe on the quay has closed"}
{"id": "row-1", "user": "cy", "created_at": "2024-05-02 19:00", "lang": "en", "text": "The ferry leaves at noon"}
{"delete": {"status": {"id_str": "320"}}}
END
send '/news?wait=true' <<<'{"title": "Floods kill 9 in Marlowick", "url": "https://example.org/floods", "time": "2024-05-02T10:00:00Z"}'
put '/streams/default?wait=true' '{"timezone": "Europe/Paris", "muted_words": ["penfold"], "muted_authors": ["spammer"]}'
api '/events?date=2024-05-02&method=fred&wait=true' >/dev/null
{ tweets "$(jq -rn 'now - 3600 | todate')" 100 "$flood"; tweets "$(jq -rn 'now - 3600 | todate')" 300 "$chatter"; } |
    send '/tweets?stream=live&wait=true'
event=$(api '/events?date=2024-05-02' | jq -er '.events[0].id')
put "/events/$event/labels/first" '{"real": true}'
for rows in 'day WHERE sealed AND next_ordinal = 0' source_state latent_model 'delivery WHERE attempts > 0'; do
    await has_row "$rows"
done
api '/events?date=2024-05-02&wait=true' >/dev/null

# reply KIND PATH FILTER. A `stored` reply must never change; a `computed` one may once a worker runs.
reply() { api "$2" | jq -c --arg kind "$1" --arg path "$2" "{\$kind, \$path, reply: ($3)}"; }
events='{events: [.events[] | {id, story_id, headline, headline_tweet_id, tweet_count, first_seen, entities}]}'
{
    for stream in default archive live; do reply stored "/streams/$stream" .; done
    for id in {101..106} {201..205} {301..319} 401 410 row-1; do
        reply stored "/tweets/$id" '{id, created_at, user, text, kind}'
    done
    reply stored "/events/$event/labels" '{labels}'
    reply stored '/events?stream=archive&date=2020-01-15' "$events + {status}"
    reply computed '/events?date=2024-05-02' "$events"
    reply computed "/events/$event/tweets" '{tweets: [.tweets[] | {id, text}]}'
} >"$here/replies.jsonl"
kill $!
wait

echo "$key" >"$here/key.txt"
zstd -19 <tidings.db >"$here/database.db.zst"
"$tidings" export | zstd -19 >"$here/export.jsonl.zst"

// Types of the API response fields that the dashboard reads, and types shared by its modules.

export type ListStatus = "fresh" | "pending" | "failed" | "sealed";
export type QueryParams = Record<string, string | number | boolean | null | undefined>;
export type Child = Node | string | number | false | null | undefined | Child[];

export interface ListPage {
  next_cursor: string | null;
  status?: ListStatus;
  reason?: string;
  reason_code?: string;
  nearest_dates?: string[];
}

export interface Stream {
  name: string;
  timezone: string;
  tweet_count: number;
  first_date: string | null;
  last_date: string | null;
  latest_tweet_at: string | null;
}

export interface Day {
  date: string;
  tweet_count: number;
  dropped_tweet_count: number;
  event_count: number;
  error?: string;
}

export interface Frame {
  subject: string | null;
  verb: string;
  object: string | null;
}

export interface TextSpan {
  text: string;
  start: number;
  end: number;
}

export interface FrameWithSpans extends Frame {
  subject_span: TextSpan | null;
  verb_span: TextSpan;
  object_span: TextSpan | null;
}

export interface Tweet {
  id: string;
  user: string | null;
  created_at: string;
  text: string;
  kind?: "post" | "reply" | "quote" | "retweet";
  frames?: FrameWithSpans[];
}

export interface Term {
  text: string;
  z: number;
  count: number;
}

export interface Article {
  title: string;
  url: string | null;
  time: string | null;
  score: number;
}

export type TupleSource = "tweet" | "news" | "both";

export interface EventTuple {
  type: string;
  phrases: string[];
  phrase_sources: TupleSource[];
  arguments: { text: string; role: string; source: TupleSource }[];
  date: string | null;
  date_source: TupleSource | null;
}

export interface NewsEvent {
  id: string;
  date: string;
  rank: number;
  score: number;
  confidence: number | null;
  newsworthy: boolean;
  headline: string | null;
  frames: (Frame & { count: number })[];
  elements: Term[];
  category: string | null;
  entities: string[];
  links: string[];
  tweet_count: number;
  author_count: number;
  first_seen: string;
  peak_time: string;
  last_seen: string;
  timeline: number[];
  score_parts: Record<string, number>;
  examples: Tweet[];
  story_id: string | null;
  story_status: "new" | "continuing" | null;
  articles: Article[];
  tuple: EventTuple | null;
}

export interface EventDetail extends NewsEvent {
  stream: string;
  timezone: string;
  method: string;
  status: ListStatus;
  merged_from?: string | null;
}

export interface EventList extends ListPage {
  to: string;
  events: NewsEvent[];
}

export interface SeriesDay {
  date: string;
  count: number | null;
  expected: number | null;
  z: number | null;
}

export interface Analysis {
  language: string;
  tokens: (TextSpan & { tag: string; normal: string })[];
  chunks: TextSpan[];
  frames: FrameWithSpans[];
}

export interface Label {
  judge: string;
  real: boolean;
}

export interface IngestReport {
  accepted: number;
  duplicates: number;
  deleted: number;
  skipped: number;
  rejected: number;
  skipped_reasons: Record<string, { count: number }>;
  errors: { line: number; detail: string }[];
  dates: string[];
}

export interface Route {
  /** First path segment: the view name. */
  name: string;
  /** Second path segment: a date or an event ID. */
  subject: string;
  params: Record<string, string | undefined>;
}

/** The input of a view's render function. */
export interface ViewContext extends Route {
  stream: Stream;
  /** Re-renders the view, preserving the scroll position. */
  refresh: () => Promise<void>;
}

/** The return value of a view's render function. */
export interface Page {
  title: string;
  body: Child;
  /** Name of the displayed stream, if the URL does not specify it. */
  stream?: string;
  /** `true` if the server is still computing the displayed data. */
  isPending?: boolean;
  /** `true` if the server computes the data per request, so the page is not reloaded on each server-sent event. */
  isExpensive?: boolean;
}

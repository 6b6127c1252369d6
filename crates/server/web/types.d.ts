// The parts of the REST results that the dashboard reads. docs/tools.md has them whole.

type Row = {
  seq: number;
  at: string;
  room: string;
  from: string;
  body?: string;
  snippet?: string;
  act?: string;
  task_id?: string;
  assignee?: string;
  audience?: string[];
  reply_to?: number;
  subject?: string;
  subject_ref?: string;
  refs?: string[];
  tags?: string[];
  files?: StoredFile[];
  redacted?: boolean;
  unread_by?: string[];
};
type StoredFile = { id: string; name: string; media_type: string; size: number };
type Room = { room: string; topic?: string; members: number; last_seq: number };
type Peer = {
  agent: string;
  online: boolean;
  last_seen: string;
  unread: number;
  role?: string;
  status?: string;
  harness?: string;
  reserved?: string[];
};
type Task = {
  task_id: string;
  state: string;
  subject: string;
  room: string;
  asker: string;
  updated_at: string;
  holder?: string;
  reviewer?: string;
  verdict?: string;
  after?: string[];
};
type Memory = {
  id: string;
  kind: string;
  from: string;
  at: string;
  text?: string;
  key?: string;
  tags?: string[];
  superseded_at?: string;
  forgotten_at?: string;
};
type Traffic = {
  start: string;
  step_ms: number;
  rooms: { room: string; counts: number[] }[];
  senders: { from: string; rows: number }[];
  talk: { from: string; to: string; rows: number }[];
  truncated: boolean;
};
type Group = {
  group: string;
  healthy: boolean;
  leader?: string;
  replicas: string[];
  lagging?: { node: string; entries: number }[];
};
type ClusterNode = {
  name: string;
  live: boolean;
  address?: string;
  zone?: string;
  standing?: string;
};
type Cluster = {
  healthy: boolean;
  nodes: ClusterNode[];
  groups: Group[];
  projects: { project: string; group: string }[];
};
type Token = {
  id: string;
  account: string;
  scopes: string[];
  created_at: string;
  projects?: string[];
  agent?: string;
  expires_at?: string;
};
type More = { truncated: boolean; next_cursor?: string };

type Results = {
  cluster_status: Cluster;
  count_unseen: { rooms: { room: string; rows: number }[] };
  create_room: Room;
  file_upload_begin: { id: string; put_url: string };
  file_upload_commit: StoredFile;
  forget: Memory;
  list_memory: { entries: Memory[] } & More;
  list_peers: { peers: Peer[] } & More;
  list_rooms: { rooms: Room[] } & More;
  memory_timeline: { added: Memory[]; superseded: Memory[]; forgotten: Memory[] } & More;
  project_create: { project: string };
  read_log: { messages: Row[]; next?: number };
  read_traffic: Traffic;
  recall_project_memory: { results: Memory[]; mode: string; hint?: string };
  remember: { id: string };
  search_messages: { messages: Row[] } & More;
  send: { seq: number };
  task_feed: { tasks: Task[] } & More;
  token_create: { token: string };
  token_list: { tokens: Token[] } & More;
  token_revoke: { revoked: string[] };
  whoami: { here: { render?: string } };
};

/** What the node writes into the page. */
type Viewer = {
  account: string;
  /** Added by the page: what the account goes by in the project. */
  handle?: string;
  scopes: string[];
  projects: string[];
  pageRowsMax: number;
};

/** The page's query. */
type Route = Partial<
  Record<
    | "project"
    | "view"
    | "room"
    | "row"
    | "thread"
    | "task"
    | "subject_ref"
    | "q"
    | "kind"
    | "as_of"
    | "since",
    string
  >
>;

/** The arguments of `read_log` that choose a timeline's rows. */
type Filter = {
  room?: string;
  direct?: boolean;
  task?: string;
  subject_ref?: string;
  thread?: number[];
};

/** What a view is given. It stops its work when `signal` aborts. */
type Context = { route: Route; project: import("./app/project.js").Project; signal: AbortSignal };
type View = { title: string; about?: Child; actions?: Child; content: HTMLElement };

type Child = Node | string | number | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | undefined | ((event: any) => unknown)>;
type ElementOf<Spec> = Spec extends `${infer Tag}.${string}`
  ? ElementOf<Tag>
  : Spec extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Spec]
    : HTMLElement;

/** Parsed Markdown. */
type Piece = string | { tag: string; children: Piece[]; attributes?: Record<string, string> };

// What the views share of one project, kept fresh. Its events:
//   row      a new row, in `detail`
//   change   rooms, agents, tasks, counts or the connection may have changed
//   restart  the stream begins anew at the newest row, and has left out those before it

import { call, viewer } from "./api.js";
import { Stream } from "./stream.js";
import { paced } from "./timing.js";
import { countUnseen, dropMarksPast, markSeen } from "./unseen.js";
import { isPerson } from "./widgets.js";

const POLL_MS = 3000;
const REFRESH_REST_MS = 1000;
const TASK_PAGES_MAX = 10;
const TASKS_MAX = 2000;
const CLOSED_TASKS_MAX = 50;

/** @param {Task} task */
export const isClosed = ({ state }) => ["done", "failed", "cancelled"].includes(state);

export class Project extends EventTarget {
  /** @type {Room[]} */
  rooms = [];
  /** @type {Peer[]} */
  peers = [];
  /** The peers that are not people, those online first. @type {Peer[]} */
  agents = [];
  /** Newest activity first. @type {Task[]} */
  tasks = [];
  /** @type {Map<string, number>} */
  unseen = new Map();
  isLoaded = false;
  /** Why the last refresh failed. */
  problem = "";
  /** @type {number | undefined} */
  #tasksSeq;
  #isFollowing = false;

  /** @param {string} name */
  constructor(name) {
    super();
    this.name = name;
    const onRow = (/** @type {Row} */ row) => {
      this.dispatchEvent(new CustomEvent("row", { detail: row }));
      this.refresh();
    };
    this.stream = new Stream(name, onRow, () => this.#changed());
  }

  /** The viewer, as rows name them. */
  get me() {
    return `${this.name}:${viewer.handle ?? viewer.account}`;
  }

  /** Rows that are read after this resolves meet the stream with no gap. */
  async start() {
    const [newestSeq, { here }] = await Promise.all([
      this.#follow(),
      call("whoami", { project: this.name }),
    ]);
    viewer.handle = here.render?.split(/[:.]/)[1];
    dropMarksPast(this.name, newestSeq);
    this.refresh();
    // A browser keeps six connections to a node, so tabs out of sight must not hold one each.
    document.addEventListener("visibilitychange", () => {
      this.stream.close();
      this.#isFollowing = false;
      this.refresh();
    });
    setInterval(() => {
      this.stream.checkAgainst(Math.max(0, ...this.rooms.map((room) => room.last_seq)));
      this.refresh();
    }, POLL_MS);
  }

  async #follow() {
    const { messages } = await call("read_log", { project: this.name, limit: 1 });
    const newestSeq = messages[0]?.seq ?? 0;
    if (!document.hidden) {
      this.#isFollowing = true;
      this.stream.open(newestSeq);
      this.dispatchEvent(new Event("restart"));
    }
    return newestSeq;
  }

  refresh = paced(REFRESH_REST_MS, async () => {
    const all = { project: this.name, limit: viewer.pageRowsMax };
    try {
      if (!this.#isFollowing && !document.hidden) await this.#follow();
      [{ rooms: this.rooms }, { peers: this.peers }, this.unseen] = await Promise.all([
        call("list_rooms", all),
        call("list_peers", all),
        countUnseen(this.name),
        document.hidden || this.#readTasks(),
      ]);
      this.agents = this.peers
        .filter((peer) => !isPerson(peer.agent))
        .sort((a, b) => Number(b.online) - Number(a.online) || a.agent.localeCompare(b.agent));
      [this.isLoaded, this.problem] = [true, ""];
    } catch (error) {
      this.problem = /** @type {Error} */ (error).message;
    }
    this.#changed();
  });

  /** @param {string} state @param {number} pagesMax @param {number} [since] */
  async #feed(state, pagesMax, since) {
    const read = (/** @type {object} */ place) =>
      call("task_feed", { project: this.name, limit: viewer.pageRowsMax, ...place });
    const pages = [await read({ state, since: since?.toString() })];
    for (let last = pages[0]; last.truncated && pages.length < pagesMax; pages.push(last))
      last = await read({ cursor: last.next_cursor });
    return {
      tasks: pages.flatMap((page) => page.tasks),
      truncated: pages[pages.length - 1].truncated,
    };
  }

  async #readTasks() {
    const seq = this.stream.lastSeq;
    const changed = await this.#feed("all", 1, this.#tasksSeq);
    const known = changed.truncated
      ? (await this.#feed("unclosed", TASK_PAGES_MAX)).tasks
      : this.tasks;
    const byId = new Map([...known, ...changed.tasks].map((task) => [task.task_id, task]));
    const tasks = [...byId.values()].sort(
      (a, b) => Date.parse(b.updated_at) - Date.parse(a.updated_at),
    );
    let closed = 0;
    this.tasks = tasks
      .filter((task) => !isClosed(task) || closed++ < CLOSED_TASKS_MAX)
      .slice(0, TASKS_MAX);
    this.#tasksSeq = seq;
  }

  /**
   * Draws now, and after every change.
   * @param {AbortSignal | undefined} signal
   * @param {() => unknown} draw
   */
  watch(signal, draw) {
    this.addEventListener("change", draw, { signal });
    draw();
  }

  /** @param {string} room @param {number} seq */
  markSeen(room, seq) {
    markSeen(this.name, room, seq);
    if (this.unseen.delete(room)) this.#changed();
  }

  /** @param {string | undefined} id */
  task(id) {
    return this.tasks.find((task) => task.task_id === id);
  }

  /** @param {string} agent */
  heldBy(agent) {
    return this.tasks.filter((task) => !isClosed(task) && task.holder === agent);
  }

  /** It is away, and holds work. @param {Peer} peer */
  isStuck({ agent, online }) {
    return !online && this.heldBy(agent).length > 0;
  }

  /** A person has the roles of their account's agents. @param {Task} task */
  mayJudge({ state, reviewer, asker }) {
    const isOurs = (/** @type {string} */ handle) => handle.split(".")[0] === this.me;
    return state === "review" && (!reviewer || isOurs(reviewer) || isOurs(asker));
  }

  awaitingVerdict() {
    return this.tasks.filter(
      ({ state, reviewer }) => state === "review" && (reviewer ?? this.me) === this.me,
    );
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

// Shows a stretch of the log. It follows the newest row until the reader scrolls away, and loads
// more at whichever end comes into view.

import { call } from "../app/api.js";
import { h, redraw, update } from "../app/dom.js";
import { icon } from "../app/icons.js";
import { paced, sleep } from "../app/timing.js";
import { problem } from "../app/widgets.js";
import { rowElement } from "./row.js";
import { Stretch } from "./stretch.js";

const PAGE_ROWS = 30;
const DRAW_REST_MS = 50;
const FLOOD_REST_MS = 100;
/** Once this many draws running each bring over a screenful, the rest is not worth drawing. */
const FLOODED_DRAWS = 4;
const SCREENFUL_ROWS = 25;
const NEAR_END_PX = 300;
const AT_END_PX = 20;

export class Timeline {
  #list = h("div.rows");
  #notes = h("div.notes");
  #scroller = h(
    "div.scroller",
    { tabindex: 0, role: "log", "aria-label": "Messages" },
    this.#list,
    this.#notes,
  );
  #jump = h(
    "button.jump",
    { hidden: true, onclick: () => this.showNewest() },
    icon("down"),
    "Newest",
  );
  element = h("div.timeline", {}, this.#scroller, this.#jump);
  /**
   * Each row's element, and all that it was drawn from.
   * @type {Map<number, {element: HTMLElement, look: string}>}
   */
  #drawn = new Map();
  /** @type {Set<number>} */
  #unfolded = new Set();
  #isFollowing = true;
  #isLoaded = false;
  #isLoading = false;
  #scrollTop = 0;
  #heavyDraws = 0;
  /** @type {unknown} */
  #failure;

  /**
   * @param {Context} context @param {Filter} filter
   * @param {{whenEmpty: () => Child, isThread?: boolean, marked?: number, onDraw?: (rows: Row[]) => void}} options
   */
  constructor({ project, signal }, filter, options) {
    this.project = project;
    this.signal = signal;
    this.options = options;
    this.stretch = new Stretch(filter);
    const onRow = (/** @type {Event} */ event) => {
      this.stretch.hear(/** @type {CustomEvent<Row>} */ (event).detail, this.#isFollowing);
      this.#drawSoon();
    };
    project.addEventListener("row", onRow, { signal });
    project.addEventListener("change", () => this.#revise(), { signal });
    project.addEventListener("restart", () => this.#restart(), { signal });
    this.#scroller.addEventListener("scroll", () => this.#onScroll());
    // Pictures that load, and a composer that grows, move the end.
    const resizes = new ResizeObserver(
      () => this.#isFollowing && this.#scrollTo(this.#scroller.scrollHeight),
    );
    for (const element of [this.#list, this.#scroller]) resizes.observe(element);
    signal.addEventListener("abort", () => resizes.disconnect());
    if (options.marked) this.#showAround(options.marked);
    else this.showNewest();
  }

  /** @param {{before?: number, after?: number}} place */
  #read(place) {
    return call("read_log", {
      project: this.project.name,
      ...this.stretch.query(),
      limit: PAGE_ROWS,
      ...place,
    });
  }

  /** @param {() => Promise<void>} load */
  async #load(load) {
    if (this.#isLoading || this.signal.aborted) return;
    this.#isLoading = true;
    try {
      await load();
      [this.#isLoaded, this.#failure] = [true, undefined];
    } catch (error) {
      this.#failure = error;
      this.stretch.giveUp();
    }
    this.#isLoading = false;
    this.#draw();
    if (!this.#failure) this.#loadWhatIsNear();
  }

  showNewest() {
    this.#isFollowing = true;
    if (this.#isLoaded && this.stretch.after === undefined) return this.#draw();
    // A thread can only be found from its start.
    if (this.stretch.filter.thread) return this.#loadNewer();
    return this.#load(async () => {
      this.stretch.expectPage();
      this.stretch.replace(await this.#read({}));
    });
  }

  /** @param {number} seq */
  async #showAround(seq) {
    this.#isFollowing = false;
    await this.#load(async () => {
      this.stretch.expectPage();
      const [older, newer] = await Promise.all([
        this.#read({ before: seq }),
        this.#read({ after: seq - 1 }),
      ]);
      this.stretch.before = older.next;
      this.stretch.append({ messages: [...older.messages, ...newer.messages], next: newer.next });
      this.#draw();
      this.#drawn.get(seq)?.element.scrollIntoView({ block: "center" });
      this.#onScroll();
    });
  }

  #loadNewer() {
    return this.#load(async () => {
      this.stretch.expectPage();
      this.stretch.append(await this.#read({ after: this.stretch.after }));
    });
  }

  #loadWhatIsNear() {
    const { before, after, filter } = this.stretch;
    if (after !== undefined && this.#isFollowing) this.showNewest();
    else if (after !== undefined && this.#toEndPx() < NEAR_END_PX) this.#loadNewer();
    else if (
      before !== undefined &&
      !filter.thread &&
      this.#scroller.scrollTop < NEAR_END_PX &&
      this.#scroller.clientHeight > 0
    ) {
      this.#load(async () => this.stretch.prepend(await this.#read({ before }), before));
    }
  }

  #restart() {
    this.stretch.detach();
    this.#loadWhatIsNear();
  }

  #toEndPx() {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    return scrollHeight - scrollTop - clientHeight;
  }

  /** @param {number} top */
  #scrollTo(top) {
    this.#scroller.scrollTop = top;
    this.#scrollTop = this.#scroller.scrollTop;
  }

  #onScroll() {
    const { scrollTop } = this.#scroller;
    if (scrollTop < this.#scrollTop && this.#toEndPx() >= AT_END_PX) this.#isFollowing = false;
    this.#scrollTop = scrollTop;
    this.#settle();
    this.#loadWhatIsNear();
  }

  #inView() {
    const { top, bottom } = this.#scroller.getBoundingClientRect();
    return this.stretch.rows.filter(({ seq }) => {
      const box = this.#drawn.get(seq)?.element.getBoundingClientRect();
      return box && box.bottom > top && box.top < bottom;
    });
  }

  #revise = paced(DRAW_REST_MS, async () => {
    const rows = document.hidden ? [] : this.#inView();
    if (rows.length > 0) {
      const place = { after: rows[0].seq - 1, before: rows[rows.length - 1].seq + 1 };
      // The sidebar tells of a lost connection, and the next change tries again.
      await this.#read(place).then(
        (page) => this.stretch.revise(page.messages),
        () => {},
      );
    }
    this.#drawSoon();
    this.#loadWhatIsNear();
  });

  #drawSoon = paced(DRAW_REST_MS, async () => {
    const { rows, filter } = this.stretch;
    const isHeavy =
      this.#isFollowing && rows.filter(({ seq }) => !this.#drawn.has(seq)).length > SCREENFUL_ROWS;
    this.#heavyDraws = isHeavy ? this.#heavyDraws + 1 : 0;
    const isFlooded = this.#heavyDraws >= FLOODED_DRAWS && !filter.thread;
    if (isFlooded) this.stretch.keepNewest(SCREENFUL_ROWS);
    this.#draw();
    if (isFlooded) await sleep(FLOOD_REST_MS);
  });

  /** What each row's neighbours say about it. */
  #settings() {
    const { rows, filter, after } = this.stretch;
    const bySeq = new Map(rows.map((row) => [row.seq, row]));
    /** @type {Map<number, number>} */
    const replies = new Map();
    /** @type {Map<number, number>} */
    const roots = new Map();
    for (const { seq, reply_to } of rows) {
      const root = reply_to === undefined ? seq : (roots.get(reply_to) ?? reply_to);
      roots.set(seq, root);
      if (root !== seq) replies.set(root, (replies.get(root) ?? 0) + 1);
    }
    // An older review of the same task must not get the buttons of the one that is awaited.
    const reviews = new Map(
      rows.filter((row) => row.act === "review").map((row) => [row.task_id, row.seq]),
    );
    return rows.map(({ seq, task_id, subject_ref, reply_to }) => {
      const task =
        after === undefined && reviews.get(task_id) === seq && this.project.task(task_id);
      const thread = task_id
        ? { task: task_id }
        : subject_ref
          ? { subject_ref }
          : { thread: String(roots.get(seq)) };
      // A thread that was opened part of the way down leads on to its start.
      const isBranch = reply_to !== undefined && filter.thread?.[0] === seq;
      return {
        showsRoom: !filter.room && !filter.direct && !this.options.isThread,
        thread: this.options.isThread && !isBranch ? undefined : thread,
        parent: bySeq.get(reply_to ?? 0),
        replies: replies.get(seq) ?? 0,
        awaitsVerdict: Boolean(task && this.project.mayJudge(task)),
        isMarked: seq === this.options.marked,
      };
    });
  }

  #drawRows() {
    const [settings, drawn] = [this.#settings(), new Map()];
    this.stretch.rows.forEach((row, index) => {
      const [setting, isFolded] = [settings[index], !this.#unfolded.has(row.seq)];
      const { parent, replies, awaitsVerdict, thread } = setting;
      const look = JSON.stringify([
        row.unread_by,
        row.redacted,
        parent && (parent.redacted ?? false),
        replies,
        awaitsVerdict,
        thread,
        isFolded,
      ]);
      const unfold = () => {
        this.#unfolded.add(row.seq);
        this.#isFollowing = false;
        this.#draw();
      };
      const make = () =>
        rowElement(row, {
          ...setting,
          project: this.project,
          unfold: isFolded ? unfold : undefined,
        });
      const old = this.#drawn.get(row.seq);
      if (old && old.look !== look) update(old.element, make());
      drawn.set(row.seq, { element: old?.element ?? make(), look });
    });
    for (const [seq, { element }] of this.#drawn) {
      if (drawn.has(seq)) continue;
      element.remove();
      this.#unfolded.delete(seq);
    }
    let next = this.#list.firstElementChild;
    for (const { element } of drawn.values()) {
      if (element === next) next = element.nextElementSibling;
      else this.#list.insertBefore(element, next);
    }
    this.#drawn = drawn;
  }

  #draw() {
    if (this.signal.aborted) return;
    const anchor = this.#isFollowing ? undefined : this.#drawn.get(this.#inView()[0]?.seq)?.element;
    const anchorTop = anchor?.getBoundingClientRect().top ?? 0;
    this.#drawRows();
    this.options.onDraw?.(this.stretch.rows);
    const isEmpty =
      this.#isLoaded && this.stretch.rows.length === 0 && this.stretch.after === undefined;
    redraw(
      this.#notes,
      this.#failure ? problem(this.#failure) : isEmpty && this.options.whenEmpty(),
    );
    if (this.#isFollowing) this.#scrollTo(isEmpty ? 0 : this.#scroller.scrollHeight);
    else if (anchor)
      this.#scrollTo(this.#scroller.scrollTop + anchor.getBoundingClientRect().top - anchorTop);
    this.#settle();
  }

  #settle() {
    // On a phone a thread takes its place.
    if (this.#scroller.clientHeight === 0) return;
    const [{ room }, last] = [this.stretch.filter, this.stretch.rows.at(-1)];
    this.#isFollowing ||= this.stretch.after === undefined && this.#toEndPx() < AT_END_PX;
    this.#jump.hidden = this.#isFollowing;
    if (room && last && this.#isFollowing && !document.hidden)
      this.project.markSeen(room, last.seq);
  }
}

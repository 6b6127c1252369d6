// An unbroken stretch of the log, of bounded length. Pages extend it at either end, and while it
// reaches the newest row the stream does too.

export const ROWS_MAX = 200;

/** @typedef {Results["read_log"]} Page */

export class Stretch {
  /** Oldest first. @type {Row[]} */
  rows = [];
  /** Where the next page of older rows ends, if there is one. @type {number | undefined} */
  before;
  /**
   * Where the next page of newer rows starts, unless the stream brings them.
   * @type {number | undefined}
   */
  after;
  /** What the stream has brought since the awaited page was asked for. @type {Row[] | undefined} */
  #meanwhile;
  #hasOverflowed = false;

  /** @param {Filter} filter */
  constructor(filter) {
    this.filter = filter;
  }

  /** The arguments of `read_log`. */
  query() {
    const { thread } = this.filter;
    return { ...this.filter, thread: thread && [...thread, ...this.rows.map((row) => row.seq)] };
  }

  /** @param {Row} row */
  #wants(row) {
    const { room, direct, task, subject_ref, thread } = this.query();
    return (
      (!room || room === row.room) &&
      (!direct || Boolean(row.audience)) &&
      (!task || task === row.task_id) &&
      (!subject_ref || subject_ref === row.subject_ref) &&
      (!thread || thread.includes(row.reply_to ?? 0))
    );
  }

  #lastSeq() {
    return this.rows.at(-1)?.seq ?? 0;
  }

  /**
   * A row from the stream.
   * @param {Row} row @param {boolean} mayDropOldest Not while the reader is looking at them.
   */
  hear(row, mayDropOldest) {
    if (this.#meanwhile) {
      if (this.#meanwhile.length < 10 * ROWS_MAX) this.#meanwhile.push(row);
      else this.#hasOverflowed = true;
    } else if (this.after === undefined && row.seq > this.#lastSeq() && this.#wants(row)) {
      if (this.rows.length >= ROWS_MAX && !mayDropOldest) return this.detach();
      this.rows.push(row);
      this.keepNewest();
    }
  }

  /** The stream has left rows out, so pages must bring them. */
  detach() {
    this.#hasOverflowed = true;
    this.after ??= this.#lastSeq();
  }

  /** Call this before asking for a page that may reach the newest row. */
  expectPage() {
    [this.#meanwhile, this.#hasOverflowed] = [[], false];
  }

  /** Such a page did not come. */
  giveUp() {
    this.#meanwhile = undefined;
    this.detach();
  }

  /** @param {Page} page The newest rows. */
  replace({ messages, next }) {
    [this.rows, this.before] = [[], next];
    this.append({ messages });
  }

  /** @param {Page} page */
  append({ messages, next }) {
    const meanwhile = this.#meanwhile ?? [];
    this.rows.push(...messages);
    [this.after, this.#meanwhile] = [next, undefined];
    this.keepNewest();
    if (this.#hasOverflowed) this.detach();
    for (const row of meanwhile) this.hear(row, true);
  }

  /** @param {Page} page @param {number} before What it was asked with. */
  prepend({ messages, next }, before) {
    // The stream has pushed rows out meanwhile, so the page no longer joins on.
    if (before !== this.before) return;
    this.rows.unshift(...messages);
    this.before = next;
    if (this.rows.splice(ROWS_MAX).length > 0) this.after = this.#lastSeq();
  }

  /** Takes receipts and redactions from rows that were read again. @param {Row[]} fresh */
  revise(fresh) {
    const bySeq = new Map(fresh.map((row) => [row.seq, row]));
    this.rows = this.rows.map((row) => bySeq.get(row.seq) ?? row);
  }

  keepNewest(count = ROWS_MAX) {
    if (this.rows.splice(0, this.rows.length - count).length > 0) this.before = this.rows[0].seq;
  }
}

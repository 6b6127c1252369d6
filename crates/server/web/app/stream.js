// A project's rows as they are written. Each connection starts after the last row that arrived, so
// nothing is skipped whichever node takes it.

const RECONNECT_MS = 500;

export class Stream {
  lastSeq = 0;
  isLive = false;
  /** @type {EventSource | undefined} */
  #source;
  #timer = 0;
  #awaited = 0;

  /** @param {string} project @param {(row: Row) => void} onRow @param {() => void} onStatus */
  constructor(project, onRow, onStatus) {
    this.project = project;
    this.onRow = onRow;
    this.onStatus = onStatus;
  }

  open(afterSeq = this.lastSeq) {
    this.close();
    this.lastSeq = afterSeq;
    this.#source = new EventSource(`/api/events?project=${this.project}&since=${afterSeq}`);
    this.#source.onopen = () => this.#report(true);
    this.#source.onmessage = ({ data }) => {
      /** @type {Row} */
      const row = JSON.parse(data);
      this.lastSeq = row.seq;
      this.#awaited = 0;
      this.onRow(row);
    };
    // The browser's own retry gives up for good at the first 502 or 503.
    this.#source.onerror = () => {
      this.close();
      this.#report(false);
      this.#timer = setTimeout(() => this.open(), RECONNECT_MS);
    };
  }

  close() {
    clearTimeout(this.#timer);
    this.#source?.close();
    this.#source = undefined;
  }

  /**
   * A frozen node breaks no connection. It shows when nothing has arrived since an earlier call
   * knew of a newer row.
   * @param {number} newestSeq
   */
  checkAgainst(newestSeq) {
    const isStalled = this.#awaited > this.lastSeq;
    this.#awaited = isStalled ? 0 : newestSeq;
    if (isStalled && this.#source) this.open();
  }

  /** @param {boolean} isLive */
  #report(isLive) {
    this.isLive = isLive;
    this.onStatus();
  }
}

// Work that repeats, paced so that a busy project cannot pile it up.

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * The first call runs `work` at once. All calls during a run or the rest after it become one more.
 * @param {number} restMs @param {() => unknown} work
 */
export function paced(restMs, work) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
        await sleep(restMs);
      }
    } finally {
      isRunning = false;
    }
  };
}

/** @param {number} ms @param {AbortSignal} signal @param {() => unknown} work */
export function every(ms, signal, work) {
  const timer = setInterval(() => document.hidden || work(), ms);
  signal.addEventListener("abort", () => clearInterval(timer));
}

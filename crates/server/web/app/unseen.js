// How far this browser has read each room. The node does the counting.

import { call, viewer } from "./api.js";

/** @param {string} project */
const keyOf = (project) => `hubbub.seen.1.${viewer.account}.${project}`;

/** @param {string} project @returns {Map<string, number>} */
const marks = (project) => new Map(JSON.parse(localStorage.getItem(keyOf(project)) ?? "[]"));

/** @param {string} project @param {[string, number][]} all */
const save = (project, all) =>
  localStorage.setItem(keyOf(project), JSON.stringify(all.slice(-1000)));

/** @param {string} project @param {string} room @param {number} seq */
export function markSeen(project, room, seq) {
  const all = marks(project);
  if (seq > (all.get(room) ?? 0)) save(project, [...all.set(room, seq)]);
}

/**
 * After a restore, or in a new project of the same name.
 * @param {string} project
 * @param {number} newestSeq
 */
export function dropMarksPast(project, newestSeq) {
  save(
    project,
    [...marks(project)].filter(([, seq]) => seq <= newestSeq),
  );
}

/** @param {string} project */
export async function countUnseen(project) {
  const seen = [...marks(project)].map(([room, seq]) => `${room}:${seq}`);
  const { rooms } = await call("count_unseen", { project, seen });
  return new Map(rooms.map(({ room, rows }) => [room, rows]));
}

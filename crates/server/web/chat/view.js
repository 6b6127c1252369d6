// A room, the direct messages, or all messages.

import { joinPromptButton } from "../app/dialogs.js";
import { h, redraw } from "../app/dom.js";
import { empty } from "../app/widgets.js";
import { composer } from "./composer.js";
import { Timeline } from "./timeline.js";
import { welcome } from "./welcome.js";

/** @param {Context} context @returns {View} */
export function show(context) {
  const { route, project, signal } = context;
  const [room, direct, isAll] = [
    route.room?.toLowerCase() ?? "main",
    route.view === "direct",
    route.view === "all",
  ];
  const isRoom = !direct && !isAll;
  const whenEmpty = () => {
    if (project.isLoaded && project.agents.length === 0) return welcome(project.name, room);
    if (direct)
      return empty(
        "direct",
        "No direct messages",
        "Those that you or your agents send or get show here.",
      );
    return (
      project.isLoaded &&
      empty(
        "room",
        "Nothing said yet",
        "Write the first message, or paste the join prompt into an agent.",
      )
    );
  };
  const timeline = new Timeline(context, isRoom ? { room } : { direct }, {
    whenEmpty,
    marked: Number(route.row),
  });
  const writing = composer(context, {
    label: direct ? "Write a direct message" : `Write to #${room}`,
    kind: direct ? "direct" : "room",
    arguments: () => ({ room }),
    onSent: () => timeline.showNewest(),
  });
  const topic = h("bdi");
  project.watch(signal, () => redraw(topic, project.rooms.find((it) => it.room === room)?.topic));
  const content = h("div.chat", {}, timeline.element, writing);
  if (isRoom)
    return {
      title: `#${room}`,
      about: topic,
      actions: joinPromptButton(project.name, room),
      content,
    };
  return { title: direct ? "Direct messages" : "All messages", content };
}

// A stand-in for a model's API, in the four dialects that the harnesses speak. Each request waits
// until the test says what the model does, so a test reads like the conversation.

import assert from "node:assert/strict";
import { EventEmitter, on, once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** Only a hang reaches it, even on a busy machine. */
export const PATIENCE_MS = 90_000;

const typed = (type, fields) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
const data = (value) => `data: ${JSON.stringify(value)}\n\n`;

// Each dialect has its route, its name for a tool of hubbub's, and the stream of a reply, which is
// `{say}` or `{name, input}`.
const dialects = [
  {
    route: /\/messages(\?|$)/,
    tool: (tool) => ({ name: `mcp__hubbub__${tool}` }),
    stream(id, { say, name, input }) {
      const usage = { input_tokens: 1, output_tokens: 1 };
      const message = { id, type: "message", role: "assistant", model: "mock", content: [], usage };
      const [block, delta] = say
        ? [{ type: "text", text: "" }, { type: "text_delta", text: say }]
        : [
            { type: "tool_use", id, name, input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify(input) },
          ];
      return [
        typed("message_start", { message }),
        typed("content_block_start", { index: 0, content_block: block }),
        typed("content_block_delta", { index: 0, delta }),
        typed("content_block_stop", { index: 0 }),
        typed("message_delta", { delta: { stop_reason: say ? "end_turn" : "tool_use" }, usage }),
        typed("message_stop"),
      ];
    },
  },
  {
    route: /\/responses$/,
    tool: (name) => ({ name, namespace: "mcp__hubbub" }),
    stream(id, { say, name, namespace, input }) {
      const item = say
        ? { type: "message", id, role: "assistant", content: [{ type: "output_text", text: say }] }
        : { type: "function_call", call_id: id, name, namespace, arguments: JSON.stringify(input) };
      return [
        typed("response.created", { response: { id } }),
        typed("response.output_item.done", { item }),
        typed("response.completed", { response: { id } }),
      ];
    },
  },
  {
    route: /:streamGenerateContent/,
    tool: (tool) => ({ name: `mcp_hubbub_${tool}` }),
    stream(_, { say, name, input }) {
      const parts = [say ? { text: say } : { functionCall: { name, args: input } }];
      return [data({ candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }] })];
    },
  },
  {
    route: /\/chat\/completions$/,
    tool: (tool) => ({ name: `hubbub_${tool}` }),
    stream(id, { say, name, input }) {
      const finish_reason = say ? "stop" : "tool_calls";
      const call = { name, arguments: JSON.stringify(input) };
      const delta = say
        ? { content: say }
        : { tool_calls: [{ index: 0, id, type: "function", function: call }] };
      return [
        data({ id, choices: [{ index: 0, delta: { role: "assistant", ...delta } }] }),
        data({ id, choices: [{ index: 0, delta: {}, finish_reason }] }),
        "data: [DONE]\n\n",
      ];
    },
  },
];

/** Every string in a request, which is all that the model would read. */
function strings(value) {
  if (typeof value === "string") return [value];
  return Object.values(value ?? {}).flatMap(strings);
}

export async function startModel(t) {
  const events = new EventEmitter();
  const requests = on(events, "request");
  let count = 0;
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => "");
    const dialect = dialects.find(({ route }) => route.test(request.url));
    if (!dialect || !body) return response.writeHead(404).end("{}");
    const reply = (what) => {
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.end(dialect.stream(`id_${++count}`, what).join(""));
    };
    const { tools, ...context } = JSON.parse(body);
    // Harnesses also ask for titles and summaries, with no tools.
    if (!tools?.length) return reply({ say: "ok" });
    events.emit("request", { dialect, reply, response, context: strings(context).join("\n") });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());

  let open;
  /** Waits for the harness's next request, and returns its context. */
  const read = async () => {
    // A harness gives up a request when it is steered or killed.
    while (!open || open.response.destroyed) {
      const silence = sleep(PATIENCE_MS, undefined, { ref: false });
      [open] = (await Promise.race([requests.next(), silence]))?.value ?? [];
      assert.ok(open, "the harness made no request");
    }
    return open.context;
  };
  const answer = async (choose) => {
    await read();
    open.reply(choose(open.dialect));
    open = undefined;
  };
  /** Each of these calls a tool, and returns the context that holds its result. */
  const call = (tool, input = {}) => answer((it) => ({ ...it.tool(tool), input })).then(read);
  const use = (name, input) => answer(() => ({ name, input })).then(read);
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    read,
    call,
    use,
    /** Ends the turn. */
    say: (say = "done") => answer(() => ({ say })),
    /** Makes small calls until a request has the text. */
    async workUntil(text) {
      while (!(await read()).includes(text)) await call("list_rooms");
      return read();
    },
    /** Leaves the open request unanswered. */
    drop: () => (open = undefined),
  };
}

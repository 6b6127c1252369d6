// The real harnesses, each in a home of its own with a dummy key and the mock model.

import { mkdirSync, mkdtempSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const modules = join(import.meta.dirname, "node_modules");
const platform = `${process.platform}-${process.arch}`;

// Two of the packages link their programs in an install script, and none is run.
const programs = {
  claude: `@anthropic-ai/claude-code-${platform}/claude`,
  "claude-agent-acp": ".bin/claude-agent-acp",
  codex: ".bin/codex",
  gemini: ".bin/gemini",
  opencode: `opencode-${platform}/bin/opencode`,
};

/** Each has its variables, its files, and its arguments for one unattended turn. */
export const harnesses = {
  claude: (url) => ({
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      ENABLE_TOOL_SEARCH: "false",
    },
    files: {},
    turn: ["-p", "go", "--allowedTools", "mcp__hubbub"],
  }),
  codex: (url) => ({
    env: { MOCK_KEY: "dummy" },
    files: {
      ".codex/config.toml": `model = "mock"
model_provider = "mock"

[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
`,
    },
    turn: ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "go"],
  }),
  gemini: (url) => ({
    env: {
      GOOGLE_GEMINI_BASE_URL: url,
      GEMINI_API_KEY: "dummy",
      GEMINI_CLI_TRUST_WORKSPACE: "true",
      GEMINI_MODEL: "gemini-2.5-flash",
    },
    files: {
      ".gemini/settings.json": JSON.stringify({
        security: { auth: { selectedType: "gemini-api-key" } },
        privacy: { usageStatisticsEnabled: false },
      }),
    },
    turn: ["--yolo", "-p", "go"],
  }),
  opencode: (url) => ({
    env: { OPENCODE_DISABLE_MODELS_FETCH: "1" },
    files: {
      ".config/opencode/opencode.json": JSON.stringify({
        model: "mock/mock",
        provider: {
          mock: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: "dummy" },
            models: { mock: {} },
          },
        },
      }),
    },
    turn: ["run", "go"],
  }),
};

/** A fresh home with the harness set up for the model at `url`, and a working folder in it. */
export function makeHome(harness, url) {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "hubbub-")));
  const { env, files, turn } = harnesses[harness](url);
  for (const [name, text] of Object.entries({ ...files, "work/notes.txt": "a note\n" })) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), text);
  }
  const bin = join(home, "bin");
  mkdirSync(bin);
  Object.entries(programs).forEach(([name, to]) => symlinkSync(join(modules, to), join(bin, name)));
  const PATH = [bin, dirname(process.execPath), "/usr/bin", "/bin"].join(":");
  return { home, turn, cwd: join(home, "work"), env: { ...env, HOME: home, PATH } };
}

// Run from the top of the repository. The scripts here have parts that run in the page.

import { createRequire } from "node:module";
import shared from "../interop/eslint.config.js";

const { browser } = createRequire(import.meta.resolve("../interop/"))("globals");

export default [...shared, { languageOptions: { globals: browser } }];

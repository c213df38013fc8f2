// Modules are looked up from the script's own folder, so they are loaded from where they were installed.
import { createRequire } from "node:module";

const [TERRET, installed] = process.argv.slice(2);
const require = createRequire(`${installed}/`);
const { createOpenAI } = require("@ai-sdk/openai");
const { generateText, stepCountIs, tool } = require("ai");
const { z } = require("zod");

const model = createOpenAI({ baseURL: `${TERRET}/v1` })("m");
const tools = {
  record: tool({ inputSchema: z.object({ number: z.number() }), execute: ({ number }) => `recorded-${number}` }),
  look: tool({ inputSchema: z.object({ place: z.string() }), execute: () => "A pen and a ledger." }),
};
console.log((await generateText({ model, tools, prompt: "Record the number 42.", stopWhen: stepCountIs(20) })).text);

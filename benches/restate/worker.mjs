// The benchmark's workflow for Restate: five durable steps that do nothing.
import { createServer } from "node:http2";
import { argv } from "node:process";
import { createEndpointHandler, workflow } from "@restatedev/restate-sdk";

/**
 * @param {import("@restatedev/restate-sdk").WorkflowContext} context
 * @param {{id: string}} ticket
 * @returns {Promise<{id: string, step: number}>}
 */
async function run(context, { id }) {
  let result = { id, step: 0 };
  for (const step of [1, 2, 3, 4, 5]) {
    result = await context.run(`t${step}`, () => ({ id, step }));
  }
  return result;
}

const services = [workflow({ name: "chain", handlers: { run } })];
createServer(createEndpointHandler({ services })).listen(Number(argv[2]), "127.0.0.1");

// The tools that the suite's server scenarios call.

import { z } from "npm:zod@4.6.7";
import {
  type ContentBlock,
  type InputRequiredResult,
  tool,
  type ToolContext,
  type ToolDefinition,
} from "../../extras/tools.ts";
import { RpcError } from "../../server.ts";

type Questions = NonNullable<InputRequiredResult["inputRequests"]>;

// The suite does not decode media, so these are only the formats' signatures.
export const PNG = btoa("\x89PNG\r\n\x1a\n");
const WAV = btoa("RIFF\0\0\0\0WAVE");

export const text = (text: string): ContentBlock => ({ type: "text", text });
export const image = {
  type: "image",
  data: PNG,
  mimeType: "image/png",
} as const;
export const resource = (uri: string): ContentBlock => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: "Embedded" },
});

export const form = (properties: object, message = "Please fill this in") => ({
  method: "elicitation/create",
  params: { message, requestedSchema: { type: "object", properties } },
});
const sample = (prompt: string) => ({
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: text(prompt) }], maxTokens: 9 },
});
const string = { type: "string" };
const askName = form({ name: string });
const askRoots = { method: "roots/list", params: {} };

/** Asks until every question has a response, then returns the responses. */
function ask(
  inputRequests: Questions,
  { inputResponses, requestState }: ToolContext,
  state?: string,
): InputRequiredResult | string {
  if (!Object.keys(inputRequests).every((key) => inputResponses?.[key])) {
    return { resultType: "input_required", inputRequests, requestState: state };
  }
  if (requestState !== state) throw new RpcError(-32602, "Wrong requestState");
  return `state-ok: ${JSON.stringify(inputResponses)}`;
}

type Run = (context: ToolContext) => ReturnType<
  ToolDefinition<unknown, never>["run"]
>;

const returning = (...content: ContentBlock[]): Run => () => ({ content });
const asking = (questions: Questions, state?: string): Run => (context) =>
  ask(questions, context, state);
const changing = (list: string): Run => async ({ notify }) => {
  await notify(`notifications/${list}/list_changed`);
  return "Changed";
};
const logging: Run = async ({ notify }) => {
  for (const data of ["Started", "Working", "Done"]) {
    await notify("notifications/message", { level: "info", data });
  }
  return "Logged";
};

const values = ["a", "b"];
const titled = values.map((value) => ({ const: value, title: value }));

const withoutArguments: Record<string, Run> = {
  test_simple_text: () => "Some text",
  test_image_content: returning(image),
  test_audio_content: returning({
    type: "audio",
    data: WAV,
    mimeType: "audio/wav",
  }),
  test_embedded_resource: returning(resource("test://embedded-resource")),
  test_multiple_content_types: returning(
    text("Three parts"),
    image,
    resource("test://mixed-content-resource"),
  ),
  test_error_handling: () => Promise.reject(new Error("It always fails")),
  test_tool_with_logging: logging,
  test_logging_tool: logging,
  async test_tool_with_progress({ progress }) {
    for (const done of [0, 50, 100]) {
      progress({ progress: done, total: 100 });
      // The scenario asks for this pause.
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    return "Done";
  },
  test_trigger_tool_change: changing("tools"),
  test_trigger_prompt_change: changing("prompts"),

  test_missing_capability: asking({ reply: sample("Hello") }),
  test_streaming_elicitation: asking({ name: askName }),
  test_elicitation_sep1034_defaults: asking({
    form: form({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: {
        type: "string",
        enum: ["active", "inactive", "pending"],
        default: "active",
      },
      verified: { type: "boolean", default: true },
    }),
  }),
  test_elicitation_sep1330_enums: asking({
    form: form({
      untitledSingle: { type: "string", enum: values },
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { type: "string", enum: values, enumNames: values },
      untitledMulti: { type: "array", items: { type: "string", enum: values } },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
  }),
  test_input_required_result_elicitation: asking({ user_name: askName }),
  test_input_required_result_sampling: asking({
    capital_question: sample("What is the capital of France?"),
  }),
  test_input_required_result_list_roots: asking({ client_roots: askRoots }),
  test_input_required_result_request_state: asking({
    confirm: form({ ok: { type: "boolean" } }),
  }, "asked"),
  test_input_required_result_multiple_inputs: asking({
    user_name: askName,
    greeting: sample("Greet me"),
    client_roots: askRoots,
  }, "asked"),
  test_input_required_result_tampered_state: asking(
    { user_name: askName },
    crypto.randomUUID(),
  ),
  test_input_required_result_multi_round: (context) =>
    context.requestState
      ? ask({ step2: form({ color: string }) }, context, "second")
      : ask({ step1: askName }, context, "first"),
  test_input_required_result_capabilities: (context) =>
    context.clientCapabilities.elicitation
      ? ask({ name: askName }, context)
      : ask({ name: sample("Invent a name") }, context),
};

/** Keywords of JSON Schema 2020-12 that must reach the client as they are. */
const contact = z.strictObject({
  address: z.object({ city: z.string() }).meta({
    id: "address",
    $anchor: "addressDef",
  }),
  phone: z.string().optional(),
  email: z.string().optional(),
}).meta({
  allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
  if: { required: ["address"] },
  then: { required: ["phone"] },
  else: { required: ["email"] },
});

export const tools = [
  ...Object.entries(withoutArguments).map(([name, run]) =>
    tool({ name, description: name, run: (_, context) => run(context) })
  ),
  tool({
    name: "test_sampling",
    description: "Asks the client's model",
    input: z.object({ prompt: z.string() }),
    run: ({ prompt }, context) => ask({ reply: sample(prompt) }, context),
  }),
  tool({
    name: "test_elicitation",
    description: "Asks the client's user",
    input: z.object({ message: z.string() }),
    run: ({ message }, context) =>
      ask(
        { user: form({ username: string, email: string }, message) },
        context,
      ),
  }),
  tool({
    name: "json_schema_2020_12_tool",
    description: "Has a rich schema",
    input: contact,
    run: ({ address }) => address.city,
  }),
];

/** Names things in a conversation's messages in ways that survive saving and loading them. */

import { createHash } from "node:crypto";

import type { ModelMessage } from "ai";

/** A hash of a JSON value, whatever order a database has put its properties in. */
export function digest(value: unknown): string {
  const json = JSON.stringify(value, (_, item: unknown) =>
    typeof item === "object" && item !== null && !Array.isArray(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item,
  );
  return createHash("sha256").update(json).digest("hex").slice(0, 32);
}

/**
 * Names the step that follows these messages. Counting would not do, since a program may keep only the latest ones.
 * Whatever tends to change on the way through storage is left out: system messages, reasoning, the bytes of files,
 * provider options, and how parts are grouped into messages.
 */
export function turnAfter(messages: readonly ModelMessage[]): string {
  const said = messages.flatMap(({ role, content }): unknown[] => {
    if (role === "system") return [];
    if (typeof content === "string") return content === "" ? [] : [[role, content]];
    return content.flatMap((part): unknown[] => {
      if (part.type === "text") return part.text === "" ? [] : [[role, part.text]];
      if (part.type === "tool-call") return [[part.type, part.toolCallId, part.toolName, part.input]];
      if (part.type === "tool-result") return [[part.type, part.toolCallId]];
      return role === "user" ? [[role]] : [];
    });
  });
  return digest(said);
}

/** The text of each of the user's messages, with an id that tells a second "yes" from the first. */
export function userTexts(messages: readonly ModelMessage[]): { id: string; text: string }[] {
  const counts = new Map<string, number>();
  return messages.flatMap(({ role, content }) => {
    if (role !== "user") return [];
    const parts =
      typeof content === "string" ? [content] : content.flatMap((part) => (part.type === "text" ? part.text : []));
    const text = parts.join("\n");
    if (text.trim() === "") return [];
    const count = (counts.get(text) ?? 0) + 1;
    counts.set(text, count);
    return { id: digest([text, count]), text };
  });
}

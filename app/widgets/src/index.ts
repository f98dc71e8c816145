// Always loaded, so it stays tiny. Each import() is a chunk of its own, fetched on first use.

import type { Screen } from "./terminal";

export async function openScreen(parent: HTMLElement): Promise<Screen> {
  return (await import("./terminal")).Screen.open(parent);
}

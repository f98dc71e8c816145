// xterm.js, as app/src/terminals.rs uses it.

import { FitAddon } from "@xterm/addon-fit";
import { type ITheme, Terminal } from "@xterm/xterm";

const FONT_SIZE = 13;
const SCROLLBACK_LINES = 10_000;
const RESET = "\x1bc";

export class Screen {
  // xterm answers the queries in output by typing. Those in replayed output were answered long ago.
  #isLive = false;
  #reportSize = () => {};
  readonly #terminal: Terminal;
  readonly #sizes: ResizeObserver;
  readonly #scheme = matchMedia("(prefers-color-scheme: dark)");

  static async open(parent: HTMLElement): Promise<Screen> {
    // xterm measures its characters once.
    await document.fonts.load(`${FONT_SIZE}px ${getComputedStyle(parent).fontFamily}`).catch(() => {});
    return new Screen(parent);
  }

  private constructor(parent: HTMLElement) {
    const terminal = new Terminal({
      fontFamily: getComputedStyle(parent).fontFamily,
      fontSize: FONT_SIZE,
      lineHeight: 1.15,
      scrollback: SCROLLBACK_LINES,
      minimumContrastRatio: 4.5,
      theme: themeOf(parent),
    });
    const fit = new FitAddon();
    terminal.loadAddon(fit);
    terminal.open(parent);
    terminal.attachCustomKeyEventHandler(leaveOnShortcut);
    fit.fit();
    this.#terminal = terminal;
    this.#sizes = new ResizeObserver(() => fit.fit());
    this.#sizes.observe(parent);
    this.#scheme.onchange = () => (terminal.options.theme = themeOf(parent));
  }

  listen(onInput: (bytes: Uint8Array) => void, onResize: (cols: number, rows: number) => void): void {
    const terminal = this.#terminal;
    const encoder = new TextEncoder();
    terminal.onData((text) => this.#isLive && onInput(encoder.encode(text)));
    terminal.onBinary((text) => this.#isLive && onInput(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
    this.#reportSize = () => onResize(terminal.cols, terminal.rows);
    terminal.onResize(this.#reportSize);
  }

  // Makes way for the output so far.
  replay(): void {
    this.#isLive = false;
    this.#terminal.write(RESET);
    this.#reportSize();
  }

  write(bytes: Uint8Array): void {
    this.#terminal.write(bytes);
  }

  async goLive(): Promise<void> {
    await new Promise<void>((written) => this.#terminal.write("", written));
    this.#isLive = true;
    this.#terminal.focus();
  }

  dispose(): void {
    this.#scheme.onchange = null;
    this.#sizes.disconnect();
    this.#terminal.dispose();
  }
}

// The shell takes Tab and Escape, so someone with only a keyboard needs another way out.
function leaveOnShortcut(event: KeyboardEvent): boolean {
  if (event.key !== "F6" || !event.shiftKey) return true;
  event.preventDefault();
  document.querySelector<HTMLElement>("nav [aria-current]")?.focus();
  return false;
}

function themeOf(parent: HTMLElement): ITheme {
  const { color, backgroundColor, caretColor } = getComputedStyle(parent);
  return {
    foreground: color,
    background: backgroundColor,
    cursor: caretColor,
    cursorAccent: backgroundColor,
    selectionBackground: caretColor,
  };
}

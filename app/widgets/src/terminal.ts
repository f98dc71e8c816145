// xterm.js, as app/src/terminals.rs uses it.

import { FitAddon } from "@xterm/addon-fit";
import { type ITheme, Terminal } from "@xterm/xterm";

const FONT_SIZE = 13;
const SCROLLBACK_LINES = 10_000;
const RESET = "\x1bc";
const DARK = "(prefers-color-scheme: dark)";
// In place of those of xterm's colours that are hard to read on each background.
const ON_DARK: ITheme = { red: "#ff7b72", blue: "#6ea8fe", magenta: "#c79bf2", brightBlack: "#8b949e" };
const ON_LIGHT: ITheme = {
  green: "#176c33",
  yellow: "#855400",
  cyan: "#0b6b63",
  white: "#6e7781",
  brightRed: "#c4271e",
  brightGreen: "#1a7f37",
  brightYellow: "#946200",
  brightBlue: "#1f63c6",
  brightMagenta: "#8250b8",
  brightCyan: "#0d7a80",
  brightWhite: "#8c959f",
};

export class Screen {
  // xterm answers the queries in output by typing. Those in replayed output were answered long ago.
  #isLive = false;
  #reportSize = () => {};
  readonly #terminal: Terminal;
  readonly #sizes: ResizeObserver;
  readonly #scheme = matchMedia(DARK);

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
    ...(matchMedia(DARK).matches ? ON_DARK : ON_LIGHT),
    foreground: color,
    background: backgroundColor,
    cursor: caretColor,
    cursorAccent: backgroundColor,
    selectionBackground: "#8884",
  };
}

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { dialect } from "./dialect";

const highlighting = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--syntax-keyword)" },
  { tag: tags.typeName, color: "var(--syntax-type)" },
  { tag: tags.string, color: "var(--syntax-string)" },
  { tag: tags.special(tags.string), color: "inherit" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--syntax-number)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const theme = EditorView.theme({
  "&": { maxHeight: "60vh" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "13.5px/1.6 var(--monospace)" },
  ".cm-content": { padding: "12px 0", caretColor: "var(--text)" },
  ".cm-gutters": { background: "none", border: "none", color: "var(--muted)" },
  ".cm-lineNumbers .cm-gutterElement": { minWidth: "38px", padding: "0 8px 0 0" },
  ".cm-placeholder": { color: "var(--muted)" },
});

const setMistake = StateEffect.define<DecorationSet>();
const mistakeMark = Decoration.mark({ class: "mistake" });
/** The underline of the last error. Any edit removes it. */
const mistake = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marks, { effects, docChanged }) {
    for (const effect of effects) if (effect.is(setMistake)) return effect.value;
    return docChanged ? Decoration.none : marks;
  },
  provide: (field) => EditorView.decorations.from(field),
});

export interface EditorCommands {
  run(): void;
  runAndAdvance(): void;
  cancel(): void;
}

export class Editor {
  readonly #view: EditorView;

  constructor(text: string, commands: EditorCommands) {
    const bind = (key: string, command: () => void) => ({
      key,
      run() {
        command();
        return true;
      },
    });
    this.#view = new EditorView({
      doc: text,
      extensions: [
        keymap.of([
          bind("Mod-Enter", commands.run),
          bind("Ctrl-Enter", commands.run),
          bind("Shift-Enter", commands.runAndAdvance),
          bind("Escape", commands.cancel),
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        dialect.extension,
        syntaxHighlighting(highlighting),
        history(),
        bracketMatching(),
        lineNumbers(),
        placeholder("Type SQL, such as SELECT * FROM range(10)"),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        mistake,
        theme,
      ],
    });
  }

  get element(): HTMLElement {
    return this.#view.dom;
  }

  get text(): string {
    return this.#view.state.doc.toString();
  }

  focus(): void {
    this.#view.focus();
  }

  /** Underlines the word at `index`, and gives the place in words. */
  markMistake(index: number): string {
    const { state } = this.#view;
    // An error at the very end, such as a missing bracket, still needs a character to underline.
    const from = Math.max(0, Math.min(index, this.text.trimEnd().length - 1));
    const to = Math.max(state.wordAt(from)?.to ?? 0, from + 1);
    this.#view.dispatch({ effects: setMistake.of(Decoration.set(mistakeMark.range(from, to))) });
    const line = state.doc.lineAt(from);
    return `line ${line.number}, column ${from - line.from + 1}`;
  }

  clearMistake(): void {
    this.#view.dispatch({ effects: setMistake.of(Decoration.none) });
  }

  destroy(): void {
    this.#view.destroy();
  }
}

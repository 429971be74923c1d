import { acceptCompletion, closeCompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { type Extension, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const highlighting = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--syntax-keyword)" },
  { tag: tags.typeName, color: "var(--syntax-type)" },
  { tag: tags.string, color: "var(--syntax-string)" },
  { tag: tags.special(tags.string), color: "inherit" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--syntax-number)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
  { tag: [tags.heading, tags.strong], fontWeight: "bold" },
  { tag: tags.emphasis, fontStyle: "italic" },
  { tag: [tags.link, tags.monospace], color: "var(--syntax-type)" },
]);

const theme = EditorView.theme({
  "&": { maxHeight: "60vh" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "13.5px/1.6 var(--monospace)" },
  ".cm-content": { padding: "12px 8px", caretColor: "var(--text)" },
  ".cm-gutters": { background: "none", border: "none", color: "var(--muted)" },
  ".cm-lineNumbers .cm-gutterElement": { minWidth: "34px", padding: "0" },
  ".cm-tooltip": { background: "var(--surface)", border: "1px solid var(--strong-line)", borderRadius: "6px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { font: "13px var(--monospace)", borderRadius: "5px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 8px" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--accent)", color: "var(--on-accent)" },
  ".cm-completionDetail": { marginLeft: "12px", fontSize: "11px", fontStyle: "normal", opacity: "0.75" },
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
  edited(): void;
}

export interface Language {
  readonly name: string;
  readonly hint: string;
  readonly extension: Extension;
}

export class Editor {
  readonly #view: EditorView;

  constructor(text: string, language: Language, commands: EditorCommands) {
    const bind = (key: string, command: () => void) => ({
      key,
      run(view: EditorView) {
        // A list of completions, even one that is yet to show, would take the Escape that is meant for the query.
        closeCompletion(view);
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
          { key: "Tab", run: acceptCompletion },
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        language.extension,
        syntaxHighlighting(highlighting),
        history(),
        bracketMatching(),
        placeholder(language.hint),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": language.name }),
        EditorView.updateListener.of(({ docChanged }) => docChanged && commands.edited()),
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

import { element, signButton } from "../dom";
import { Editor } from "../editor/editor";
import { MARKDOWN } from "../editor/languages";
import { renderMarkdown } from "../notebook/markdown";
import { type Cell, type CellState, commandsOf, type Surroundings } from "./cell";

/** Markdown, which is shown as its source only while it is being edited. */
export class TextCell implements Cell {
  readonly element = element("section", { className: "text-cell", ariaLabel: "Text cell" });
  readonly #prose = element("div", { className: "prose", tabIndex: 0, title: "Double-click or press Enter to edit" });
  readonly #editor: Editor;

  constructor({ text }: CellState, surroundings: Surroundings) {
    this.#editor = new Editor(text, MARKDOWN, commandsOf(this, surroundings));
    const edit = signButton("✎", "Edit text", () => this.#edit());
    this.element.append(this.#editor.element, this.#prose, edit);
    this.#prose.ondblclick = () => this.#edit();
    this.#prose.onkeydown = (event) => {
      if (event.key !== "Enter" || event.target !== this.#prose) return;
      event.preventDefault();
      if (event.shiftKey) surroundings.advance(this);
      else this.#edit();
    };
    this.#editor.element.addEventListener("focusout", () => document.hasFocus() && this.#render());
    this.#render();
  }

  get state(): CellState {
    return { kind: "text", text: this.#editor.text };
  }

  async run(): Promise<boolean> {
    this.cancel();
    return true;
  }

  cancel(): void {
    const hadFocus = this.#editor.element.contains(document.activeElement);
    this.#render();
    if (hadFocus) this.focus();
  }

  focus(): void {
    if (this.element.classList.contains("editing")) this.#editor.focus();
    else this.#prose.focus();
  }

  destroy(): void {
    this.#editor.destroy();
  }

  #edit(): void {
    this.element.classList.add("editing");
    this.focus();
  }

  /** An empty cell stays an editor, since there would be nothing to click on. */
  #render(): void {
    this.#prose.replaceChildren(renderMarkdown(this.#editor.text));
    this.element.classList.toggle("editing", this.#editor.text.trim() === "");
  }
}

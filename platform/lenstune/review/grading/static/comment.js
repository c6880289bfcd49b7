// The field for a comment. It is saved as it is typed, apart from the grade.

const PAUSE_MS = 400;

export class CommentField {
  unsaved = false;
  #key = null;
  #seen = "";
  #timer = 0;

  constructor(input, gradebook, changed) {
    Object.assign(this, { input, gradebook });
    input.oninput = () => {
      this.unsaved = true;
      clearTimeout(this.#timer);
      this.#timer = setTimeout(finish, PAUSE_MS);
      changed();
    };
    const finish = () => (this.save(), changed());
    input.onblur = finish;
  }

  get focused() {
    return this.input === document.activeElement;
  }

  save() {
    if (!this.unsaved) return;
    // A word that is being composed can pass the limit. The server would refuse it, and so all that follows.
    const typed = this.input.value.slice(0, this.input.maxLength);
    const [comment, seen] = [typed.toWellFormed().trim().replace(/\s+/g, " "), this.#seen];
    [this.unsaved, this.#seen] = [false, comment];
    if (comment !== seen) this.gradebook.comment(this.#key, comment, seen);
  }

  // With no picture the field still takes the focus, or a comment's letters would act as keys.
  // It then stays locked to the end of that comment, which is not about a picture that comes midway.
  show(key, pictured) {
    const { input } = this;
    input.readOnly = !pictured || (input.readOnly && this.focused);
    input.placeholder = !input.readOnly ? "Comment (press Enter)" : pictured ? "Press Enter twice to comment" : "No picture yet";
    if (key === this.#key && (this.unsaved || this.gradebook.of(key).comment === this.#seen)) return;
    this.#key = key;
    input.value = this.#seen = this.gradebook.of(key).comment;
  }
}

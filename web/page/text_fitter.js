// Fits text into the room that a canvas has for it.

class TextFitter {
  /** @type {Map<string, number>} */
  widths = new Map();

  /**
   * Adds up the characters, since measuring each text would take most of the time of a repaint.
   * @param {CanvasRenderingContext2D} context Always with the same font.
   * @param {string} text
   * @param {number} room
   * @returns {string} As much of the text as fits.
   */
  prefix(context, text, room) {
    let length = 0;
    for (const character of text) {
      const width = this.widths.get(character) ?? context.measureText(character).width;
      this.widths.set(character, width);
      room -= width;
      if (room < 0) break;
      length += character.length;
    }
    return text.slice(0, length);
  }

  /**
   * The first form that fits, or else the start of the last.
   * @param {CanvasRenderingContext2D} context
   * @param {string[]} forms
   * @param {number} room
   */
  fit(context, forms, room) {
    const whole = forms.find((form) => this.prefix(context, form, room) === form);
    if (whole !== undefined) return this.withStartOfScope(context, forms, whole, room);
    const start = this.prefix(context, `…${forms[forms.length - 1]}`, room).slice(1);
    return start && `${start.replace(/[….]$/, "")}…`;
  }

  /**
   * A bare "Start" says little, so room that is left over goes to its class: "AsyncTa…Start".
   * @param {CanvasRenderingContext2D} context
   * @param {string[]} forms
   * @param {string} form
   * @param {number} room
   */
  withStartOfScope(context, forms, form, room) {
    const longer = forms[forms.indexOf(form) - 1] ?? "";
    if (form !== forms[forms.length - 1] || !longer.endsWith(form)) return form;
    const scope = longer.slice(0, -form.length);
    const end = `…${form}`;
    const start = this.prefix(context, end + scope, room).slice(end.length);
    return start.length >= 4 ? start.replace(/…$/, "") + end : form;
  }
}

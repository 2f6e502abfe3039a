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
    if (whole !== undefined) return whole;
    const start = this.prefix(context, `…${forms[forms.length - 1]}`, room).slice(1);
    return start && `${start.replace(/…$/, "")}…`;
  }
}

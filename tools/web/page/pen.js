// Draws one frame on a canvas: sharp on dense screens, in the colours of the style sheet.

export class Pen {
  #context;
  #style;
  /** @type {Map<string, string>} */
  #colours = new Map();

  /** Clears the canvas. @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
  constructor(canvas, width, height) {
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    this.width = width;
    this.#style = getComputedStyle(canvas);
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.#context.scale(devicePixelRatio, devicePixelRatio);
    const font = `600 12px ${this.#style.fontFamily}`;
    Object.assign(this.#context, {
      font,
      textAlign: "center",
      textBaseline: "middle",
      lineWidth: 2,
    });
  }

  /**
   * Outlines a square around a point, for the caller to fill or stroke.
   * @param {string} colour @param {number} x @param {number} y @param {number} size
   */
  square(colour, x, y, size) {
    this.#use(colour);
    this.#context.beginPath();
    this.#context.roundRect(x - size / 2, y - size / 2, size, size, 5);
    return this.#context;
  }

  /** @param {string} colour @param {string} text @param {number} x @param {number} y @param {number} maxWidth */
  text(colour, text, x, y, maxWidth) {
    this.#use(colour);
    this.#context.fillText(text, x, y + 1, maxWidth);
  }

  /** @param {string} name A custom property, without its dashes. */
  #use(name) {
    const colour = this.#colours.get(name) ?? this.#style.getPropertyValue(`--${name}`);
    this.#colours.set(name, colour);
    this.#context.fillStyle = this.#context.strokeStyle = colour;
  }
}

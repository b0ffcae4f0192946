// Reading QR codes from the camera. The decoder is built from tools/web/qr.

import { sleep } from "../../client.js";
import { h } from "../../dom.js";

/**
 * @typedef {object} Decoder
 * @property {WebAssembly.Memory} memory
 * @property {(bytes: number) => number} buffer
 * @property {(width: number, height: number) => number} decode
 */

/** Frames are scaled down to these sizes in turn. A smaller one evens out noise and moiré. */
const SIDES = [640, 400];
const PAUSE_MS = 80;

/**
 * Shows the camera in `video`, and reports each frame's code, or "" for none, until the signal ends.
 * @param {HTMLVideoElement} video @param {AbortSignal} signal @param {(code: string) => void} report
 */
export async function watch(video, signal, report) {
  const wanted = { facingMode: "environment", width: { ideal: 1280 } };
  const stream = await navigator.mediaDevices.getUserMedia({ video: wanted });
  try {
    video.srcObject = stream;
    const [read] = await Promise.all([reader(), video.play()]);
    const context = h("canvas").getContext("2d", { willReadFrequently: true });
    for (let frame = 0; context && !signal.aborted; frame++) {
      if (!stream.active) throw new DOMException("The camera was switched off.", "AbortError");
      if (video.videoWidth) report(read(capture(video, context, SIDES[frame % SIDES.length])));
      await sleep(PAUSE_MS);
    }
  } finally {
    for (const track of stream.getTracks()) track.stop();
  }
}

/** The square in the middle of the picture. @param {HTMLVideoElement} video @param {CanvasRenderingContext2D} context */
function capture(video, context, side = 0) {
  const { videoWidth, videoHeight } = video;
  const square = Math.min(videoWidth, videoHeight);
  const [left, top] = [(videoWidth - square) / 2, (videoHeight - square) / 2];
  Object.assign(context.canvas, { width: side, height: side });
  context.drawImage(video, left, top, square, square, 0, 0, side, side);
  return context.getImageData(0, 0, side, side);
}

/** @returns {Promise<(image: ImageData) => string>} */
export async function reader() {
  // Not `compileStreaming`, which needs the static host to know the media type.
  const reply = await fetch(new URL("qr.wasm", import.meta.url));
  const module = await WebAssembly.compile(await reply.arrayBuffer());
  const start = () => /** @type {Decoder} */ (new WebAssembly.Instance(module).exports);
  let decoder = start();
  return ({ data, width, height }) => {
    try {
      const at = decoder.buffer(data.length);
      new Uint8Array(decoder.memory.buffer).set(data, at);
      const length = decoder.decode(width, height);
      return new TextDecoder().decode(new Uint8Array(decoder.memory.buffer, at, length));
    } catch (error) {
      if (!(error instanceof WebAssembly.RuntimeError)) throw error;
      // A picture that makes the decoder panic leaves its memory in no known state.
      decoder = start();
      return "";
    }
  };
}

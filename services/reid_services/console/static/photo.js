// A photo, and the box that the user draws on it. The browser turns it upright, and only the box is uploaded.

import { h } from "./parts.js";

const SHOWN_SIDE = 720;
const SENT_SIDE = 512;
const LEAST_BOX = 12;

export async function openPhoto(file, onchange) {
  const image = await createImageBitmap(file);
  const scale = SHOWN_SIDE / Math.max(image.width, image.height);
  const canvas = h("canvas", { width: Math.ceil(image.width * scale), height: Math.ceil(image.height * scale) });
  const whole = [0, 0, image.width * scale, image.height * scale];
  let box = whole;
  let corner = null;

  function draw() {
    const pen = canvas.getContext("2d");
    pen.drawImage(image, ...whole);
    const outside = new Path2D();
    outside.rect(...whole);
    outside.rect(...box);
    pen.fillStyle = "#000a";
    pen.fill(outside, "evenodd");
  }

  function point({ clientX, clientY }) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map((share, axis) => Math.min(Math.max(share, 0), 1) * whole[2 + axis]);
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    corner = point(event);
    box = whole;
  };
  canvas.onpointermove = (event) => {
    if (!corner) return;
    const [x, y] = point(event);
    box = [Math.min(x, corner[0]), Math.min(y, corner[1]), Math.abs(x - corner[0]), Math.abs(y - corner[1])];
    draw();
  };
  canvas.onpointerup = () => {
    corner = null;
    if (Math.min(box[2], box[3]) < LEAST_BOX) box = whole;
    draw();
    onchange();
  };

  function cut() {
    const source = box.map((value) => value / scale);
    const shrink = Math.min(SENT_SIDE / Math.max(source[2], source[3]), 1);
    const part = new OffscreenCanvas(Math.ceil(source[2] * shrink), Math.ceil(source[3] * shrink));
    const pen = part.getContext("2d");
    pen.imageSmoothingQuality = "high";
    pen.drawImage(image, ...source, 0, 0, part.width, part.height);
    return part.convertToBlob({ type: "image/png" });
  }

  draw();
  return { canvas, cut };
}

import { h } from "../app/dom.js";
import { parse } from "./markdown.js";

/** @param {Piece} piece @returns {Child} */
function draw(piece) {
  return typeof piece === "string"
    ? piece
    : h(piece.tag, piece.attributes, piece.children.map(draw));
}

/** @param {string} markdown */
export const prose = (markdown) => h("div.prose", { dir: "auto" }, parse(markdown).map(draw));

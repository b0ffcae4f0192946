// A reservation's passes, as QR codes.

/** @import { Pass } from "./api.js" */
import { badge, button, h, titled } from "./dom.js";
import { attempt } from "./tasks.js";
import { nameOf, seatName } from "./words.js";

/** @param {Pass[]} passes */
export function passGrid(passes) {
  const figures = passes.map(({ code, listing, seat, status, qr_svg }) => {
    // As an image, the SVG is only ever drawn.
    const src = `data:image/svg+xml,${encodeURIComponent(qr_svg)}`;
    const copy = () => attempt(() => navigator.clipboard.writeText(code).then(() => "Copied."));
    return h(
      "figure",
      { class: status !== "valid" && "spent" },
      h("img", { src, alt: "QR code" }),
      h("figcaption", {}, titled(nameOf(listing), seat && seatName(seat))),
      status === "valid" ? button("Copy the code", copy, "small") : badge(status),
    );
  });
  return h("div", { class: "passes" }, ...figures);
}

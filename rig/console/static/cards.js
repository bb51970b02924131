import { make, url } from "./dom.js";

const STANDING_CLASSES = { built: "good", waiting: "faint", out: "poor" };

export const isSound = (shot) => !shot.flags.length && shot.standing?.state !== "out";

function histograms({ review }) {
  const arms = Object.entries(review?.histograms ?? {}).map(([arm, counts]) =>
    make(
      "figure",
      {},
      make("div", { className: "histogram" }, ...counts.map((count) => make("i", { style: `height: ${count}%` }))),
      make("figcaption", {}, `${arm}: ${(100 * review.clipped[arm]).toFixed(1)}% clipped`),
    ),
  );
  return make("div", { className: "arms" }, ...arms);
}

export function shotCard(shot, { judged = false } = {}) {
  const picture = make("img", { loading: "lazy", alt: "" });
  if (shot.review) picture.src = url("/thumbnail", { name: shot.name });
  return make(
    "div",
    { className: `shot ${shot.rejected ? "rejected" : ""}` },
    picture,
    judged && histograms(shot),
    make("h2", {}, shot.name),
    shot.tags.length > 0 && make("p", { className: "faint" }, shot.tags.join(" · ")),
    shot.note && make("p", { className: "faint" }, shot.note),
    judged && isSound(shot) && make("p", { className: "good" }, "Good"),
    shot.standing && make("p", { className: STANDING_CLASSES[shot.standing.state] }, shot.standing.text),
    ...shot.flags.map((flag) => make("p", { className: "poor" }, flag)),
  );
}

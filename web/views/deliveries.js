import { el } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { href } from "../lib/router.js";
import { noticeView } from "./states.js";

/** A notice for each destination that people may not be hearing from. @param {Destination[]} destinations */
export const destinationNotices = (destinations) =>
  destinations
    .filter(({ failed, problem }) => failed > 0 || problem)
    .map(({ name, failed, problem }) =>
      noticeView(
        failed > 0 ? "bad" : "warn",
        failed > 0
          ? `${formatCount(failed, "message")} did not reach ${name}.`
          : `${name} is failing.`,
        [problem && `${problem}. `, el("a", { href: href("/deliveries") }, "See the deliveries")],
      ),
    );

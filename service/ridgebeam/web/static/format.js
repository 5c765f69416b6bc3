// Figures in words. The page is in English, so its numbers are too.

/** `digits` significant digits, but a whole part is never rounded. */
export function number(value, digits = 3, signDisplay = "auto") {
  if (value == null) return "–";
  const size = Math.abs(value);
  const notation = size >= 1e15 || (size > 0 && size < 1e-6) ? "scientific" : "standard";
  const whole = notation === "standard" && size >= 10 ** digits;
  const rounding = whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return value.toLocaleString("en", { notation, signDisplay, ...rounding }).replaceAll("-", "−");
}

export const percent = (share, signDisplay) => `${number(Math.round(1000 * share) / 10, 3, signDisplay)}%`;

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const day = (time) => new Date(time).toLocaleDateString("en-GB", { dateStyle: "medium" });

/** One figure by which to compare models: the average error, or the share of wrong labels. */
export const error = (score) => (score?.accuracy == null ? number(score?.mae) : percent(1 - score.accuracy));

// Evaluated in a page by browser.py. Each check returns the elements that show its fault.
({ minContrast, minFigureTextPixels, minSliderPixels }) => {
  const select = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const getAncestors = (element) => (element ? [...getAncestors(element.parentElement), element] : []);

  // The WCAG relative luminance of CSS colors painted over one another, on white.
  function computeLuminance(layers) {
    for (const [color, opacity] of [["white", 1], ...layers]) {
      Object.assign(canvas, { fillStyle: color, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }
  const computeRatio = (a, b) => (Math.max(a, b) + 0.05) / (Math.min(a, b) + 0.05);
  const getBackgrounds = (element) =>
    getAncestors(element).map((e) => [getComputedStyle(e).backgroundColor, 1]).filter(([c]) => c !== "rgba(0, 0, 0, 0)");

  function computeTextContrast(element) {
    const backgrounds = getBackgrounds(element);
    const opacity = getAncestors(element).reduce((product, e) => product * getComputedStyle(e).opacity, 1);
    const text = [...backgrounds, [getComputedStyle(element).color, opacity]];
    return computeRatio(computeLuminance(text), computeLuminance(backgrounds));
  }
  const hasText = (element) => [...element.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim());
  const isClipped = (element) =>
    getAncestors(element).some((e) => e.closest("article") && e.clientWidth && e.scrollWidth > e.clientWidth + 2);
  // The book's figures have text of 10 points. An SVG's natural size is 4/3 pixels to a point.
  const computeFigureTextPixels = (image) => (10 * (4 / 3) * image.width) / image.naturalWidth;

  const checks = {
    "a missing image": [...document.images].filter((image) => image.src && !image.naturalWidth),
    "no alt text": select("article img").filter((image) => !image.alt),
    "broken maths": select("mjx-merror"),
    "a page wider than the screen": [document.body].filter((body) => body.scrollWidth > innerWidth + 1),
    "low contrast": select("article *:not(.headerlink)").filter(hasText).filter((e) => computeTextContrast(e) < minContrast),
    "an empty bar": select("article .output")
      .filter((e) => e.offsetHeight && !e.innerText.trim() && !e.querySelector("img"))
      .filter((e) => computeRatio(...[e, e.parentElement].map(getBackgrounds).map(computeLuminance)) > 1.5),
    "a clipped table": select("article table").filter(isClipped),
    "small text in a figure": select("article figure img").filter((image) => computeFigureTextPixels(image) < minFigureTextPixels),
    "a narrow slider": select("article input[type=range]").filter((slider) => slider.offsetWidth < minSliderPixels),
  };
  const describe = (element) => (element.alt || element.innerText || element.tagName).replace(/\s+/g, " ").slice(0, 50);
  return Object.entries(checks)
    .filter(([, elements]) => elements.length)
    .map(([fault, elements]) => `${fault} (${elements.length}), first in "${describe(elements[0])}"`);
}

// Gradio runs this once, with `element` set to the component that contains output.html.
const output = element.querySelector("#output");
const [summary, announcement, error, results] = ["summary", "announcement", "error", "results"].map((id) =>
  output.querySelector(`#${id}`),
);
const MAX_CHARACTERS = Number(output.dataset.maxCharacters);
const ENTITY_TAG = /<\s*\/?\s*e[12][^<>]{0,100}>|\[\/?e[12]\]/gi;
const LETTER = /\p{L}/gu;
const RTL_LETTER = /(?=\p{L})[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]/gu;

// The text that the output belongs to, its request's controller, and the URL of its download.
let submission = null;

function getDirection(text) {
  const words = text.slice(0, MAX_CHARACTERS).replace(ENTITY_TAG, "");
  const letterCount = words.match(LETTER)?.length ?? 0;
  if (letterCount === 0) return output.dataset.defaultDirection;
  return 2 * (words.match(RTL_LETTER)?.length ?? 0) > letterCount ? "rtl" : "ltr";
}

function setBoxDirection(text) {
  // Gradio owns the box's `dir` attribute, so page.css reads the direction from this property.
  document.documentElement.style.setProperty("--box-direction", getDirection(text));
}

function getLengthError(text) {
  // `length` counts UTF-16 code units, and the limit counts code points.
  const length = text.length > MAX_CHARACTERS ? [...text].length : text.length;
  if (length <= MAX_CHARACTERS) return "";
  const [actual, limit] = [length, MAX_CHARACTERS].map((count) => count.toLocaleString("en"));
  return `The text has ${actual} characters, and the limit is ${limit}. Shorten it.`;
}

function setBusy(isBusy) {
  results.setAttribute("aria-busy", isBusy);
  output.classList.toggle("busy", isBusy);
  summary.textContent = isBusy ? "Finding relations…" : "";
}

function clearOutput() {
  // Aborting closes the connection, which makes the server cancel the work.
  submission?.controller.abort();
  if (submission?.downloadUrl) URL.revokeObjectURL(submission.downloadUrl);
  submission = null;
  for (const region of [announcement, error, results]) region.replaceChildren();
  setBusy(false);
}

async function requestResults(text, signal) {
  try {
    const response = await fetch("page/results", { method: "POST", body: text, signal });
    return await response.json();
  } catch {
    return { error: "The server did not respond. Check that it is running, and try again." };
  }
}

function showResults(content) {
  setBusy(false);
  if (content.error) {
    error.textContent = content.error;
    return;
  }
  summary.textContent = content.status;
  announcement.textContent = content.announcement;
  results.innerHTML = content.html;
  const link = results.querySelector("#download");
  if (link) link.href = submission.downloadUrl = URL.createObjectURL(new Blob([content.csv], { type: "text/csv" }));
}

async function loadResults(text) {
  const controller = new AbortController();
  submission = { text, controller };
  setBusy(true);
  const lengthError = getLengthError(text);
  const content = lengthError ? { error: lengthError } : await requestResults(text, controller.signal);
  if (!controller.signal.aborted) showResults(content);
}

// Gradio waits for a handler's promise before it sends the next event, so neither handler returns one.
window.relationPage = {
  submitText(text) {
    clearOutput();
    loadResults(text ?? "");
  },
  handleChange(value) {
    const text = value ?? "";
    setBoxDirection(text);
    if (text === submission?.text) return;
    clearOutput();
    error.textContent = getLengthError(text);
  },
};

setBoxDirection("");
const languageNames = new Intl.DisplayNames("en", { type: "language" });
for (const name of document.querySelectorAll("[data-language]")) {
  name.textContent = languageNames.of(name.dataset.language);
}

// Does for the widgets what the CloudWatch console does: it calls their functions, and obeys `cwdb-action`.

const REFRESH_MILLISECONDS = 15_000;
const dark = matchMedia("(prefers-color-scheme: dark)");

/**
 * @template {Element} T
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
function find(parent, selector, type) {
  const element = parent.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`The page has no ${selector}`);
  return element;
}

const hours = find(document, "#hours", HTMLSelectElement);

/** @param {unknown} error */
function messageOf(error) {
  if (error instanceof TypeError) return "`spotkeeper dashboard` has stopped. What is shown is out of date.";
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string} selector
 * @returns {Promise<string>} The value of the button that closed it.
 */
function showDialog(selector) {
  const dialog = find(document, selector, HTMLDialogElement);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => { resolve(dialog.returnValue); }, { once: true });
  });
}

function timezone() {
  const minutes = -new Date().getTimezoneOffset();
  const digits = [Math.trunc(minutes / 60), minutes % 60].map((part) => String(Math.abs(part)).padStart(2, "0"));
  return { offsetISO: (minutes < 0 ? "-" : "+") + digits.join(":") };
}

class Widget {
  /** @param {Element} section */
  constructor(section) {
    this.content = find(section, ".widget", HTMLElement);
    this.error = find(section, ".error", HTMLElement);
    this.params = { view: this.content.dataset.view };
    /** @type {unknown} The parameters of the view that is shown. */
    this.shown = this.params;
    this.calls = 0;
    this.content.addEventListener("click", (event) => {
      const button = event.target instanceof Element ? event.target.closest("button") : null;
      const action = button?.nextElementSibling;
      if (action?.localName === "cwdb-action") void this.obey(action);
    });
    this.content.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.target instanceof HTMLInputElement)) return;
      event.preventDefault();
      find(event.target.form ?? this.content, "button[type=button]", HTMLButtonElement).click();
    });
  }

  /**
   * @param {string} endpoint
   * @param {unknown} parameters
   * @returns {Promise<string>}
   */
  async call(endpoint, parameters) {
    const fields = [...this.content.querySelectorAll("input")].map((input) => [input.name, input.value]);
    const widgetContext = {
      theme: dark.matches ? "dark" : "light",
      timezone: timezone(),
      timeRange: { start: Date.now() - Number(hours.value) * 3_600_000, end: Date.now() },
      forms: { all: Object.fromEntries(fields) },
      params: this.params,
    };
    const response = await fetch("/call", {
      method: "POST",
      headers: { authorization: `Bearer ${location.hash.slice(1)}`, "content-type": "application/json" },
      body: JSON.stringify({ endpoint, parameters, widgetContext }),
    });
    if (!response.ok) throw new Error(await response.text());
    /** @type {{title: string, html: string}} */
    const reply = await response.json();
    find(document, "#installation", HTMLElement).textContent = reply.title;
    return reply.html;
  }

  /**
   * @param {unknown} parameters
   * @param {() => boolean} isWanted Asked once the reply has come.
   */
  async show(parameters = this.shown, isWanted = () => true) {
    const call = ++this.calls;
    this.shown = parameters;
    this.content.ariaBusy = "true";
    try {
      const html = await this.call("", parameters);
      if (call === this.calls && isWanted()) this.replace(html);
    } catch (error) {
      this.error.textContent = messageOf(error);
    }
    if (call === this.calls) this.content.ariaBusy = "false";
  }

  /** @param {string} html */
  replace(html) {
    const controls = () => [...this.content.querySelectorAll("button, input")];
    const identity = (/** @type {Element} */ it) =>
      it.getAttribute("name") ?? (it.closest(".sk-pages") ? it.textContent : it.nextElementSibling?.textContent);
    const focused = controls().find((control) => control === document.activeElement);
    const had = focused && identity(focused);
    this.content.innerHTML = html;
    this.error.textContent = "";
    // The keyboard stays on the same control if the new view has it, and otherwise starts at the widget's top.
    const same = controls().find((control) => identity(control) === had && !control.matches(":disabled"));
    if (focused) (same instanceof HTMLElement ? same : this.content).focus({ preventScroll: Boolean(same) });
  }

  isInUse() {
    const isEdited = (/** @type {HTMLInputElement} */ input) => input.value !== input.defaultValue;
    return document.querySelector("dialog[open]") !== null || [...this.content.querySelectorAll("input")].some(isEdited);
  }

  /** @param {Element} action */
  async obey(action) {
    /** @type {unknown} */
    const parameters = JSON.parse(action.textContent);
    const question = action.getAttribute("confirmation");
    if (question !== null) {
      find(document, "#question", HTMLElement).textContent = question;
      if ((await showDialog("#confirmation")) !== "yes") return;
    }
    if (action.getAttribute("display") === "popup") {
      const outcome = find(document, "#outcome", HTMLElement);
      try {
        outcome.innerHTML = await this.call(action.getAttribute("endpoint") ?? "", parameters);
      } catch (error) {
        outcome.textContent = messageOf(error);
      }
      await showDialog("#popup");
      await this.show();
    } else {
      await this.show(parameters);
    }
  }
}

const widgets = [...document.querySelectorAll("section")].map((section) => new Widget(section));

function showAll() {
  for (const widget of widgets) void widget.show();
}

showAll();
hours.addEventListener("change", showAll);
dark.addEventListener("change", showAll);
addEventListener("hashchange", showAll);
setInterval(() => {
  // The savings change slowly, and reading them takes every instance's lifetime.
  const [resources] = widgets;
  if (document.hidden || resources.content.ariaBusy !== "false" || resources.isInUse()) return;
  void resources.show(resources.shown, () => !resources.isInUse());
}, REFRESH_MILLISECONDS);

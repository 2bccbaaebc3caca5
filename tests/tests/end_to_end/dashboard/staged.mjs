// Drives the page against a simulated account. Each call goes out as a line of JSON, and its reply comes in as one.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { loaded, press, type, withPage } from "./browser.mjs";

const [part, now, screenshots] = process.argv.slice(2);
const input = createInterface({ input: process.stdin });
const replies = input[Symbol.asyncIterator]();
const buttonCalls = [];

async function answer(route) {
  const path = new URL(route.request().url()).pathname.replace(/^\/$/, "/page.html");
  if (path !== "/call") {
    return route.fulfill({ path: fileURLToPath(new URL(`../../../../infra/cli/src/dashboard${path}`, import.meta.url)) });
  }
  const call = route.request().postDataJSON();
  if (call.parameters.Action) buttonCalls.push(call.parameters.Action);
  console.log(JSON.stringify(call));
  return route.fulfill({ contentType: "application/json", body: (await replies.next()).value });
}

/** Runs in the page. The texts whose contrast is below WCAG's 4.5, and the sections that are wider than their box. */
function unreadable() {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const linear = (value) => (value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const luminance = ([red, green, blue]) => 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue);
  const background = (it) => {
    const own = channels(getComputedStyle(it).backgroundColor);
    return own[3] === 0 ? background(it.parentElement) : own;
  };
  const isFaint = (it) => {
    const pair = [channels(getComputedStyle(it).color), background(it)].map((colour) => luminance(colour) + 0.05);
    return Math.max(...pair) / Math.min(...pair) < 4.5;
  };
  const hasText = (it) => [...it.childNodes].some((node) => node instanceof Text && node.data.trim());
  const texts = [...document.querySelectorAll("body *")].filter((it) => it.checkVisibility() && hasText(it));
  const wide = [...document.querySelectorAll("section")].filter((it) => it.scrollWidth > it.clientWidth);
  return [...texts.filter(isFaint), ...wide].map((it) => it.outerHTML.slice(0, 80));
}

async function look(page, name) {
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.waitForFunction((count) => document.querySelectorAll(".widget .sk-dark").length === count, colorScheme === "dark" ? 2 : 0);
    await loaded(page);
    await page.screenshot({ path: `${screenshots}/${name}-${colorScheme}.png`, fullPage: true });
    assert.deepEqual(await page.evaluate(unreadable), [], `${name}, ${colorScheme}`);
    assert.equal(await page.locator(".widget :is(script, img, iframe, use)").count(), 0);
  }
}

const names = (page) => page.locator(".sk-name").allInnerTexts();

const parts = {
  async empty(page) {
    await page.getByText("No resources yet").waitFor();
    await look(page, "empty");
  },

  async week(page) {
    assert.deepEqual(await names(page), ["batch", "ci-runner", "orders-db", "web", "dev-box"]);
    await look(page, "list");
    await press(page, "orders-db");
    await loaded(page);
    assert.ok((await page.locator("[aria-label=Downtime] tbody tr").count()) >= 3);
    assert.ok((await page.locator("rect.sk-on-demand").count()) >= 1);
    await look(page, "node");

    await press(page, "Recycle");
    await page.keyboard.press("Enter");
    await press(page, "Pause");
    await page.keyboard.press("Escape");
    await press(page, "← All resources");
    await loaded(page);
    await press(page, "web");
    await loaded(page);
    await look(page, "group");
    await type(page, "target", "8\n");
    await page.getByText("Set the target of web").waitFor();
    assert.deepEqual(buttonCalls, [], "nothing is done until it is confirmed");
    await press(page, "Confirm");
    await page.getByRole("heading", { name: "Accepted" }).waitFor();
    assert.deepEqual(buttonCalls, ["Scale"]);
  },

  async thousand(page) {
    await page.getByText("1 to 25 of 1,000").waitFor();
    assert.match((await names(page))[0], /^<img src=x onerror=alert\(1\)>/);
    await look(page, "thousand");
    await press(page, "Next");
    await page.getByText("26 to 50 of 1,000").waitFor();
    await page.keyboard.press("Enter");
    await page.getByText("51 to 75 of 1,000").waitFor();
    await type(page, "filter", " NODE-99\n");
    await loaded(page);
    assert.deepEqual(await names(page), [..."0123456789"].map((digit) => `node-99${digit}`));
  },
};

await withPage(async (page) => {
  await page.clock.setFixedTime(new Date(now));
  // A timed refresh could come between two keys, or as the browser closes.
  await page.addInitScript(() => (window.setInterval = () => 0));
  await page.route("**/*", answer);
  await page.goto("http://127.0.0.1/");
  await loaded(page);
  await parts[part](page);
});
input.close();

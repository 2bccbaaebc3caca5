// Opens a page in headless Chromium, and what the tests do with it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

// Unlike an import, this follows NODE_PATH.
const { chromium } = createRequire(import.meta.url)("playwright-core");

/** Fails if the page throws, breaks its content security policy, or opens an alert. */
export async function withPage(use) {
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, timezoneId: "UTC" });
    page.setDefaultTimeout(120_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security") && faults.push(message.text()));
    page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

export async function loaded(page) {
  await page.locator(".widget[aria-busy=false]").nth(1).waitFor();
  assert.deepEqual(await page.locator("section > .error").allTextContents(), ["", ""]);
}

/** Presses Tab until the control with this label has the focus, and checks that the focus shows. */
export async function tabTo(page, label) {
  for (let presses = 0; presses < 120; presses++) {
    const focused = await page.evaluate(() => {
      const it = document.activeElement;
      return { label: it.name || (it.matches("button") && it.textContent.trim()), outline: getComputedStyle(it).outlineStyle };
    });
    if (focused.label === label) return assert.notEqual(focused.outline, "none", label);
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab does not reach ${label}`);
}

export async function press(page, label) {
  await tabTo(page, label);
  await page.keyboard.press("Enter");
}

export async function type(page, field, text) {
  await tabTo(page, field);
  await page.keyboard.press("Control+A");
  await page.keyboard.type(text);
}

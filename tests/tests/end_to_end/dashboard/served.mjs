// Pauses the node `by-keyboard` on the page that `spotkeeper dashboard` serves.

import assert from "node:assert/strict";

import { loaded, press, type, withPage } from "./browser.mjs";

const address = process.argv[2];

await withPage(async (page) => {
  await page.goto(address.split("#")[0]);
  await page.getByText("Open the whole address").first().waitFor();
  assert.equal(await page.locator(".sk").count(), 0);

  await page.goto("about:blank");
  await page.goto(address);
  await loaded(page);
  await type(page, "filter", "by-keyboard\n");
  await loaded(page);
  await press(page, "by-keyboard");
  await loaded(page);
  await press(page, "Pause");
  await page.getByText("Pause by-keyboard?").waitFor();
  await press(page, "Confirm");
  await page.getByRole("heading", { name: "Accepted" }).waitFor();
});

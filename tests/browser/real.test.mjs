// The pages about data, on a real GPU's results.

import { browserTest, heading } from "./browser.mjs";
import { realResults } from "./real.mjs";

browserTest("a real export fills the overview", {}, async ({ page, service, open }) => {
  await service.load(realResults());
  await open("/");
  await page.getByText("98 good").waitFor();
  await page.getByRole("link", { name: "gdn_decode" }).first().click();
  await heading(page, "gdn_decode");
});

// Measures the time between frames while a timeline scrolls. The benchmark `scroll` runs this.

import { Machine, cleanUp, open } from "./harness.js";

const SCROLL = `(async () => {
  const frame = () => new Promise(requestAnimationFrame);
  const intervals = [];
  for (let last = await frame(); intervals.length < 300; ) {
    scrollBy(0, 100);
    const now = await frame();
    intervals.push(now - last);
    last = now;
  }
  return intervals;
})()`;

const intervals = [];
for (const calls of [1000, 10_000]) {
  const url = new Machine().replay({ session: Array.from({ length: calls }, (_, number) => `cat file${number}`) });
  const page = await open({ after() {} }, url);
  await page.locator(".timeline").waitFor();
  intervals.push(await page.evaluate(SCROLL));
}
console.log(JSON.stringify(intervals));
await cleanUp();

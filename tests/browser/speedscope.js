/* Our other formats, as read by a viewer that we did not write. */

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { EXAMPLE, EXAMPLE_STACKS } from './example.js';
import { browserTest, record, report } from './harness.js';

const SPEEDSCOPE = new URL('node_modules/speedscope/dist/release/', import.meta.url);

/** Has speedscope import a file that is dropped on it, and export it in its own format. */
async function convert(page, path) {
    const dataTransfer = await page.evaluateHandle(
        ([name, bytes]) => {
            const dragged = new DataTransfer();
            dragged.items.add(new File([new Uint8Array(bytes)], name));
            return dragged;
        },
        [basename(path), [...readFileSync(path)]],
    );
    await page.locator('canvas').first().dispatchEvent('drop', { dataTransfer });
    await page.waitForFunction((name) => document.title.includes(name), basename(path));
    const download = page.waitForEvent('download');
    await page.keyboard.press('Control+s');
    return JSON.parse(readFileSync(await (await download).path(), 'utf8'));
}

/** The weight of each stack, with only the last word of each name: the formats spell the rest differently. */
function weighStacks({ shared, profiles: [{ events }] }) {
    const weights = {};
    const stack = [];
    let previousAt = 0;
    for (const { type, frame, at } of events) {
        if (at > previousAt) {
            weights[stack.join(';')] = (weights[stack.join(';')] ?? 0) + at - previousAt;
        }
        previousAt = at;
        if (type === 'O') {
            stack.push(/\w+$/.exec(shared.frames[frame].name.replace('_[k]', ''))[0]);
        } else {
            stack.pop();
        }
    }
    return weights;
}

browserTest(
    'speedscope finds every stack and weight in our collapsed, pprof and JFR files',
    async (open) => {
        const page = await open(null, { viewport: { width: 400, height: 200 } });
        // It fetches its JFR reader, which a file:// page may not do. No request leaves the browser.
        await page.route('**', (route) => {
            const name = new URL(route.request().url()).pathname.slice(1);
            return route.fulfill({ path: fileURLToPath(new URL(name, SPEEDSCOPE)) });
        });
        await page.goto('http://localhost/index.html');
        await page.getByText('Browse', { exact: true }).waitFor();
        const example = record(EXAMPLE);
        for (const extension of ['.collapsed', '.pb.gz', '.jfr']) {
            assert.deepEqual(
                weighStacks(await convert(page, report(extension, example))),
                EXAMPLE_STACKS,
                extension,
            );
        }
    },
);

/* The lanes of stalls. */

import assert from 'node:assert/strict';
import { browserTest, record, report } from './harness.js';
import {
    canvasColour,
    eventually,
    pick,
    press,
    selectedText,
    textOf,
    themeColour,
    watchCanvasTexts,
} from './reading.js';

const LABEL_WIDTH = 190;
const LANE_HEIGHT = 18;
const MARKUP = '<img src=x onerror=alert(1)>';

function stall(cause, ms, lengthMs, thread, tid, ...blame) {
    const weight = lengthMs * 1e6;
    const frames = [`[stall: ${cause}]`, ...blame];
    return { frames, event: 'stalls', ms, weight, observed: weight, thread, tid };
}

/** Ten seconds, with a sample each 100 ms. */
const recording = record([
    { frames: ['Shop.serve'], count: 101, spanMs: 10_000 },
    stall('gc', 2000, 1000, 'all threads', 0, '[blamed: housekeeper]', 'Cache.evictAll'),
    stall('lock', 6000, 2000, 'req-1', 1, '[about: Ledger]', `[blamed: ${MARKUP}]`, 'Audit.write'),
    stall('io', 4000, 12, 'req-2', 2),
]);
const page = report('.html', recording);

async function lanePoint(opened, lane, seconds) {
    const { x, y, width } = await opened.locator('#lanes').boundingBox();
    return [
        x + LABEL_WIDTH + (seconds / 10) * (width - LABEL_WIDTH),
        y + (lane + 0.5) * LANE_HEIGHT,
    ];
}

browserTest('a click on a stall narrows the flame graph to its time', async (open) => {
    const opened = await open(page);
    await press(opened, '5');
    const pause = await lanePoint(opened, 0, 2.5);
    assert.deepEqual(
        await canvasColour(opened, '#lanes', pause),
        await themeColour(opened, 'stall-gc'),
    );
    await opened.mouse.click(...pause);
    await eventually(() => selectedText(opened), '10 samples');
    assert.match(await textOf(opened, '#range'), /2 s – 3 s/);

    await opened.mouse.move(...(await lanePoint(opened, 1, 7)));
    assert.equal(
        await textOf(opened, '#tooltip'),
        `lock: 2 s at 6 sLedger, held by "${MARKUP}" in Audit.write`,
    );
    await opened.mouse.click(...(await lanePoint(opened, 2, 4.01)));
    await eventually(() => selectedText(opened), '1 sample');
});

browserTest('Enter steps through the stalls, the longest first', async (open) => {
    const opened = await open(page);
    await press(opened, '5');
    for (const expected of ['20 samples', '10 samples', '1 sample']) {
        await opened.locator('#lanes').press('Enter');
        assert.equal(await selectedText(opened), expected);
    }
});

browserTest('a picked thread keeps its lane, and the pauses of its JVM', async (open) => {
    const opened = await open(report('.html', '-e', 'stalls', recording));
    assert.equal(await textOf(opened, 'nav [aria-selected=true]'), 'Stalls');
    assert.match(await selectedText(opened), /^3.01 s/);
    assert.match(await textOf(opened, '#findings-list'), /2 slock.*1 sgc.*12 msio/);
    const takeTexts = await watchCanvasTexts(opened);
    await pick(opened, 'threads', '[req-2 tid=2]');
    const labels = (await takeTexts()).filter((text) => /^(req|all threads)/.test(text));
    assert.deepEqual([...new Set(labels)], ['all threads', 'req-2 tid=2']);
});

browserTest('a page without stalls has no such view', async (open) => {
    const path = report('.html', '-I', 'Shop.serve', recording);
    const opened = await open(`file://${path}#view=stalls`);
    assert.equal(await opened.locator('#tab-stalls').isVisible(), false);
    assert.equal(await textOf(opened, 'nav [aria-selected=true]'), 'Flame graph');
});

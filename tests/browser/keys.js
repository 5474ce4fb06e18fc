/* The keys do what the help says, wherever the focus is. */

import assert from 'node:assert/strict';
import { EXAMPLE, MAIN, PARSE, TWO_PROCESSES } from './example.js';
import { browserTest, record, report } from './harness.js';
import { clickFrame, pick, press, search, selectedText, textOf, trail } from './reading.js';

const example = report('.html', record(EXAMPLE));

browserTest('Esc undoes the zoom, the search and the range, from any control', async (open) => {
    const page = await open(example);
    const inForce = () =>
        page.evaluate(() =>
            ['reset-zoom', 'match-steps', 'range'].filter(
                (id) => !document.getElementById(id).hidden,
            ),
        );
    for (const focused of ['#search', '#timeline', '#flip', '#event > button']) {
        await page.locator('#timeline').press('ArrowRight');
        await search(page, 'walk');
        await press(page, 'Enter');
        for (const left of [['match-steps', 'range'], ['range'], []]) {
            await page.locator(focused).press('Escape');
            assert.deepEqual(await inForce(), left, focused);
        }
    }
});

browserTest('Esc closes a picker or a dialog, and leaves the zoom', async (open) => {
    const page = await open(example);
    await clickFrame(page, 0.2, 2);
    for (const key of ['h', 'q', '?']) {
        await press(page, key);
        assert.equal(await page.locator(':is(.popup, dialog):visible').count(), 1);
        await press(page, 'Escape');
        assert.equal(await page.locator(':is(.popup, dialog):visible').count(), 0);
        assert.deepEqual(await trail(page), ['all', MAIN, PARSE]);
    }
});

browserTest("a view's keys work after a click elsewhere", async (open) => {
    const page = await open(report('.html', record(TWO_PROCESSES)));
    await pick(page, 'processes', '[app.Main pid=100]');
    for (const clicked of ['#samples', '#theme', 'h1']) {
        await page.click(clicked);
        await press(page, 'ArrowUp', 'ArrowUp', 'Enter');
        assert.deepEqual(await trail(page), ['all', MAIN, PARSE], clicked);
        await page.click(clicked);
        await press(page, 'Backspace');
        assert.deepEqual(await trail(page), ['all', MAIN], clicked);
        await press(page, '0');
    }
    await pick(page, 'event', 'alloc');
    await press(page, 'm', '2');
    assert.equal(await selectedText(page), '3 samples');
    await page.locator('#reverse').press('End');
    assert.equal(await textOf(page, '#tree .current .name'), 'grow');
});

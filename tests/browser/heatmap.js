/* The heatmap's cells, colours and outline. */

import assert from 'node:assert/strict';
import { browserTest, record, report } from './harness.js';
import { pick, press, textOf, themeColour } from './reading.js';

/** The colours that cover at least a hundredth of the heatmap, the darkest first. */
async function mainColours(page) {
    const counts = await countPixels(page);
    const all = Object.values(counts).reduce((a, b) => a + b);
    return Object.keys(counts)
        .filter((colour) => counts[colour] > all / 100)
        .map((colour) => colour.split(',').map(Number))
        .sort((a, b) => brightness(a) - brightness(b));
}

/** The opaque ones, by colour. */
function countPixels(page) {
    return page.locator('#heatmap').evaluate((canvas) => {
        const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
        const counts = {};
        for (let i = 0; i < data.length; i += 4) {
            if (data[i + 3] === 255) {
                const colour = `${data[i]},${data[i + 1]},${data[i + 2]}`;
                counts[colour] = (counts[colour] ?? 0) + 1;
            }
        }
        return counts;
    });
}

function brightness([red, green, blue]) {
    return 0.3 * red + 0.59 * green + 0.11 * blue;
}

/** Ten seconds. `wall` ticks each 50 ms. `cpu` takes 20 samples in a cell, and from 5 s on 22. */
const steady = report(
    '.html',
    '-o',
    'heatmap',
    record([
        { frames: ['wait'], event: 'wall', count: 200, weight: 200 * 50e6, spanMs: 9950 },
        ...Array.from({ length: 500 }, (_, cell) => ({
            frames: ['work'],
            count: cell === 100 ? 2000 : cell < 250 ? 20 : 22,
            ms: cell * 20,
        })),
    ]),
);

browserTest("the heatmap's cells are no finer than the event's interval", async (open) => {
    const page = await open(steady);
    assert.match(await textOf(page, '#heat-most'), / per 20 ms$/);
    await pick(page, 'event', 'wall');
    assert.equal(await textOf(page, '#heat-most'), '2 samples per 100 ms');
    assert.equal((await mainColours(page)).length, 1, 'a steady load has no stripes');
});

browserTest('a tenth more load shows in the heatmap, even beside a spike', async (open) => {
    for (const colorScheme of ['light', 'dark']) {
        const colours = await mainColours(await open(steady, { colorScheme }));
        assert.equal(colours.length, 2);
        assert.ok(brightness(colours[1]) - brightness(colours[0]) > 60, colours.join(' '));
    }
});

browserTest("the heatmap's range has an outline", async (open) => {
    const page = await open(steady);
    const accent = String(await themeColour(page, 'accent'));
    assert.equal((await countPixels(page))[accent], undefined);
    await page.locator('#heatmap').press('ArrowRight');
    await press(page, 'ArrowRight');
    const { height } = await page.locator('#heatmap').boundingBox();
    assert.ok((await countPixels(page))[accent] > 3 * height, 'two sides of a column, 2 px wide');
});

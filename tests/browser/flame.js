/* The flame graph, in HTML and in SVG. */

import assert from 'node:assert/strict';
import { EXAMPLE, EXAMPLE_BASE, MAIN, PARSE, WALK } from './example.js';
import { browserTest, record, report } from './harness.js';
import { clickFrame, frameColour, hoverFrame, listRows, press } from './reading.js';
import { listRow, search, selectedText, svgBoxes, tooltip, watchCanvasTexts } from './reading.js';

const example = record(EXAMPLE);
const base = record(EXAMPLE_BASE);

browserTest('frames are as wide as their weight, and tell their tiers', async (open) => {
    const page = await open(report('.html', example));
    assert.equal(await selectedText(page), '100 samples');
    assert.deepEqual(await hoverFrame(page, 0.39, 2), {
        name: PARSE,
        Total: '40 samples 40.00%',
        Self: '40 samples 40.00%',
        Compiled: '75.00%',
        Interpreted: '25.00%',
    });
    assert.equal((await hoverFrame(page, 0.41, 2)).Self, '10 samples 10.00%');
    assert.equal((await hoverFrame(page, 0.79, 3)).name, 'sys_write_[k]');
    assert.equal(await hoverFrame(page, 0.81, 3), null);
    assert.equal(await hoverFrame(page, 0.96, 2), null);
    assert.deepEqual(await page.locator('#legend > span').allTextContents(), [
        'Compiled',
        'Interpreted',
        'Native',
        'Kernel',
    ]);

    await press(page, 'm');
    assert.equal((await hoverFrame(page, 0.1, 2)).Total, '400 ms (400,000,000 ns) 40.00%');
});

browserTest('a click zooms, and the zoom outlasts a change of filter', async (open) => {
    const page = await open(report('.html', example), { reducedMotion: 'no-preference' });
    await clickFrame(page, 0.5, 2);
    await page.locator('#reset-zoom').waitFor();
    assert.equal((await hoverFrame(page, 0.01, 4)).Total, '10 samples 10.00%');
    assert.equal(await hoverFrame(page, 0.35, 4), null);
    await press(page, 'm');
    assert.equal((await hoverFrame(page, 0.99, 2)).name, WALK);
    await press(page, 'Escape');
    await page.locator('#reset-zoom').waitFor({ state: 'hidden' });
    assert.equal((await hoverFrame(page, 0.01, 2)).name, PARSE);
});

browserTest('the keys reach every frame, and zoom', async (open) => {
    const page = await open(report('.html', example));
    await press(page, 'ArrowUp', 'ArrowUp');
    assert.equal((await tooltip(page)).name, PARSE);
    await press(page, 'ArrowRight', 'ArrowRight', 'ArrowUp', 'Enter');
    assert.equal((await hoverFrame(page, 0.01, 3)).name, 'sys_write_[k]');
    await press(page, 'Backspace', 'ArrowDown');
    assert.equal((await tooltip(page)).name, MAIN);
    await press(page, '0', 'r');
    assert.equal((await hoverFrame(page, 0.6, 1)).Total, '30 samples 30.00%');
    assert.equal((await hoverFrame(page, 0.8, 2)).name, 'write');
});

browserTest('a search counts each stack once, and steps through its matches', async (open) => {
    const page = await open(report('.html', example));
    const unmarked = await frameColour(page, 0.69, 2);
    assert.equal(await search(page, 'walk'), '30.00% matched');
    assert.notDeepEqual(await frameColour(page, 0.69, 2), unmarked);
    assert.equal(await search(page, 'app.Parser'), '40.00% matched');
    assert.equal(await search(page, 'write_[k]'), '10.00% matched');
    assert.equal(await search(page, 'WALK('), 'No match');
    assert.equal(await search(page, 'parse$|^write'), '65.00% matched');
    await press(page, 'Enter');
    assert.equal((await tooltip(page)).name, PARSE);
    await press(page, 'ArrowDown', 'n');
    assert.equal((await tooltip(page)).name, 'write');
});

browserTest('--title and --minwidth apply to both formats', async (open) => {
    const options = ['--title', 'Release 7', '--minwidth', '22', example];
    const page = await open(report('.html', ...options));
    assert.equal(await page.locator('h1').textContent(), 'Release 7');
    assert.equal((await hoverFrame(page, 0.8, 2)).name, 'write');
    assert.equal(await hoverFrame(page, 0.45, 3), null);
    const picture = await open(report('.svg', ...options));
    assert.equal(await picture.locator('text').first().textContent(), 'Release 7');
    assert.equal((await svgBoxes(picture)).length, 5);
});

browserTest('the theme follows the system, and a key changes it', async (open) => {
    const page = await open(report('.html', example), { colorScheme: 'dark' });
    const brightness = async () => (await frameColour(page, 0.39, 2)).reduce((a, b) => a + b) / 3;
    assert.ok((await brightness()) < 128);
    await press(page, 'd');
    assert.ok((await brightness()) > 128);
});

browserTest('a comparison colours by the change in share, and shows what went', async (open) => {
    const page = await open(report('.html', '--diff', base, example));
    assert.equal(await selectedText(page), '200 samples before, 100 samples after');
    const { Before, After, Change } = await hoverFrame(page, 0.39, 2);
    assert.deepEqual(
        [Before, After, Change],
        ['40 samples 20.00%', '40 samples 40.00%', '+20.00 pp'],
    );
    const [grown, shrunk] = [await frameColour(page, 0.39, 2), await frameColour(page, 0.69, 2)];
    assert.ok(grown[0] > grown[2] + 40 && shrunk[2] > shrunk[0] + 40);
    const boxes = await svgBoxes(await open(report('.svg', '--diff', base, example)));
    assert.equal(boxes[2].title, `${PARSE} (40 samples, 40.00%; before 40, 20.00%)`);
    assert.deepEqual([boxes[2].colour, boxes[3].colour], [grown, shrunk]);

    await press(page, 'b');
    assert.equal((await hoverFrame(page, 0.9, 2)).Change, '−20.00 pp');
    await press(page, 'b', '3');
    await page.locator('[value=totalChange]').dblclick();
    assert.deepEqual((await listRows(page, 'methods')).slice(0, 2), [
        [WALK, 120, 30, 120, 30],
        ['gone', 40, 0, 40, 0],
    ]);
});

browserTest('the SVG has the boxes and colours of the page', async (open) => {
    const boxes = await svgBoxes(await open(report('.svg', example)));
    assert.deepEqual(
        boxes.map(({ title, row, from, to }) => [title, row, from, to]),
        [
            ['all (100 samples, 100.00%)', 0, 0, 100],
            [`${MAIN} (100 samples, 100.00%)`, 1, 0, 100],
            [`${PARSE} (40 samples, 40.00%)`, 2, 0, 40],
            [`${WALK} (30 samples, 30.00%)`, 2, 40, 70],
            ['write (25 samples, 25.00%)', 2, 70, 95],
            [`${WALK} (20 samples, 20.00%)`, 3, 40, 60],
            ['sys_write_[k] (10 samples, 10.00%)', 3, 70, 80],
            [`${WALK} (10 samples, 10.00%)`, 4, 40, 50],
        ],
    );
    const page = await open(report('.html', example));
    for (const { row, to, colour } of boxes.slice(1)) {
        assert.deepEqual(await frameColour(page, (to - 0.5) / 100, row), colour);
    }
});

browserTest('a reversed SVG keeps the threads at its root', async (open) => {
    const boxes = await svgBoxes(await open(report('.svg', '-t', '--reverse', '--total', example)));
    assert.deepEqual(
        boxes
            .filter(({ row, from }) => row >= -2 && row < 0 && from >= 65)
            .map(({ title }) => title),
        [
            '[worker tid=102] (350000000 ns, 35.00%)',
            `${WALK} (100000000 ns, 10.00%)`,
            'sys_write_[k] (100000000 ns, 10.00%)',
            'write (150000000 ns, 15.00%)',
        ],
    );
});

browserTest('a comparison names its runs, and shows before and after together', async (open) => {
    const earlier = record(EXAMPLE_BASE.map((one) => ({ ...one, process: 'old', ms: -60_000 })));
    const page = await open(report('.html', '--diff', earlier, example));
    const [before, after] = await page.locator('#run-names > span').allTextContents();
    assert.match(before, /^Before[^/]+\.data, old, .* from 2026-03-01 11:59:00 UTC$/);
    assert.match(after, /^After[^/]+\.data, app\.Main, .* from 2026-03-01 12:00:00 UTC$/);

    const compared = await open(report('.html', '--diff', base, example));
    const takeTexts = await watchCanvasTexts(compared);
    await clickFrame(compared, 0.2, 2);
    assert.ok((await takeTexts()).includes('20.00% → 40.00%'));
    await press(compared, '2');
    assert.equal(
        await listRow(compared, 'tree', WALK).locator('.total').textContent(),
        '60.00%→30.00%',
    );
    await listRow(compared, 'tree', 'gone').click();
    await press(compared, 'F');
    assert.equal((await hoverFrame(compared, 0.5, 2)).name, 'gone');
    await press(compared, 'M', 'b', 'F');
    assert.equal((await hoverFrame(compared, 0.5, 2)).name, 'gone');
    await press(compared, 'b');
    assert.equal(await compared.locator('#matched').textContent(), 'No match after');
});

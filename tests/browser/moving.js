/* Going from view to view, and keeping one's place when the samples change. */

import assert from 'node:assert/strict';
import { EXAMPLE, MAIN, PARSE, TWO_PROCESSES, WALK } from './example.js';
import { browserTest, record, report } from './harness.js';
import { clickFrame, framePoint, hoverFrame, listRow, listRows, pick } from './reading.js';
import { press, textOf, trail, whereabouts } from './reading.js';

const example = report('.html', record(EXAMPLE));
const KERNEL = 'sys_write_[k]';

browserTest('a key leads from a frame in any view to the same in the others', async (open) => {
    const page = await open(example);
    await hoverFrame(page, 0.75, 3);
    const views = { F: 'Flame graph', T: 'Call tree', M: 'Methods' };
    for (const key of 'TMFMTF') {
        await press(page, key);
        assert.deepEqual(await whereabouts(page), [views[key], KERNEL]);
    }
    assert.equal((await hoverFrame(page, 0.99, 3)).name, KERNEL);
    await press(page, 'M');
    assert.equal(await textOf(page, '#methods .current .name'), KERNEL);
    assert.equal((await listRows(page, 'methods')).length, 5);
    await press(page, 'Enter', 'ArrowDown', 'T');
    assert.equal(await textOf(page, '#tree .current .name'), 'write');
});

browserTest(
    'a menu and the links above a view lead to the same frame in the others',
    async (open) => {
        const page = await open(example);
        const choose = (view) => page.getByRole('menuitem', { name: `Show in ${view}` }).click();
        await page.mouse.click(...(await framePoint(page, 0.45, 3)), { button: 'right' });
        await choose('Call tree');
        assert.deepEqual(await trail(page), ['all', MAIN, WALK, WALK]);
        await listRow(page, 'tree', PARSE).click({ button: 'right' });
        await choose('Methods');
        assert.equal(await textOf(page, '#methods .current .name'), PARSE);
        await listRow(page, 'callers', MAIN).click({ button: 'right' });
        await choose('Methods');
        assert.equal(await textOf(page, '#methods .current .name'), MAIN);
        await listRow(page, 'methods', KERNEL).click();
        await page.locator('#show-in').getByText('Flame graph').click();
        assert.deepEqual(await whereabouts(page), ['Flame graph', KERNEL]);
        assert.equal(await textOf(page, '#matched'), '10.00% matched');
    },
);

browserTest('a double click zooms to the frame that was under it', async (open) => {
    const page = await open(example);
    await page.mouse.dblclick(...(await framePoint(page, 0.45, 2)));
    assert.deepEqual(await trail(page), ['all', MAIN, WALK]);

    // Zooming to this one scrolls the graph, so that another row comes under the pointer.
    const frames = Array.from({ length: 90 }, (_, depth) => `level${depth + 1}`);
    const deep = await open(report('.html', record([{ frames }])));
    await deep.mouse.dblclick(...(await framePoint(deep, 0.5, 20)));
    assert.deepEqual(await trail(deep), ['all', '17 more', 'level18', 'level19', 'level20']);
});

browserTest('a zoom says where it is, and outlasts its process and Per thread', async (open) => {
    const page = await open(report('.html', record(TWO_PROCESSES)));
    await clickFrame(page, 0.5, 3);
    assert.deepEqual(await trail(page), ['all', '[app.Main pid=100]', MAIN, WALK]);
    assert.equal(await textOf(page, '#place-share'), '28.30% of all');
    await pick(page, 'processes', '[app.Main pid=100]');
    assert.deepEqual(await trail(page), ['all', MAIN, WALK]);
    await press(page, 't');
    assert.deepEqual(await trail(page), ['all', '[main tid=101]', MAIN, WALK]);
    await press(page, 't', 'p', 'Enter');
    assert.deepEqual(await trail(page), ['all', '[app.Main pid=100]', MAIN, WALK]);
    assert.equal((await hoverFrame(page, 0.99, 3)).name, WALK);
    await page.locator('#trail').getByRole('button', { name: 'pid=100' }).click();
    assert.equal((await hoverFrame(page, 0.01, 3)).name, PARSE);
});

browserTest('the tree keeps its open rows when the measure or the range changes', async (open) => {
    const late = { frames: [MAIN, 'late', 'later'], count: 1, ms: 990 };
    const page = await open(report('.html', '-o', 'tree', record([...EXAMPLE, late])));
    const names = async () => (await listRows(page, 'tree')).map(([name]) => name);
    await listRow(page, 'tree', 'late').click();
    await listRow(page, 'tree', 'write').click();
    const opened = [MAIN, PARSE, WALK, 'write', KERNEL, 'late', 'later'];
    await press(page, 'm');
    assert.deepEqual(await names(), opened);
    await page.locator('#timeline').press('ArrowRight');
    assert.deepEqual(await names(), opened.slice(0, -2));
    await press(page, 'Escape');
    assert.deepEqual(await names(), opened);
    assert.equal(await textOf(page, '#tree .current .name'), 'write');
});

browserTest('the tree also keeps the rows that it opened by itself', async (open) => {
    const input = record([
        { frames: ['often', 'short'], count: 9, weight: 1 },
        { frames: ['seldom', 'long'], count: 1, weight: 9 },
    ]);
    const page = await open(report('.html', '-o', 'tree', input));
    await press(page, 'm');
    const names = (await listRows(page, 'tree')).map(([name]) => name);
    assert.deepEqual(names, ['seldom', 'often', 'short']);
});

browserTest('Methods stays at its top when the order changes, or on a picked row', async (open) => {
    const methods = Array.from({ length: 200 }, (_, i) => ({
        frames: [`f${i}`],
        count: 200 - i,
        weight: 1000 + i,
    }));
    const page = await open(report('.html', record(methods)));
    await press(page, '3', 'm');
    assert.equal(await textOf(page, '#methods .current .name'), 'f199');
    assert.equal(await page.locator('#methods').evaluate((list) => list.scrollTop), 0);
    await press(page, 'ArrowDown', 'm');
    assert.equal(await textOf(page, '#methods .current .name'), 'f198');
});

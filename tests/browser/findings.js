/* The summary's findings, and the way from each to its place. */

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { KINDS, SMALL_WINDOW, browserTest, record, report } from './harness.js';
import { pick, press, selectedText, textOf, trail, whereabouts } from './reading.js';

const [SERVE, SEARCH, ITEM] = ['shop/Page.serve', 'shop/Search.render', 'shop/Item.render'];
const [QUERY, CHARGE] = ['shop/Orders.query', 'shop/Orders.charge'];
const RUN = 'java/lang/Thread.run';
const waiting = { event: 'wall', state: 'sleeping', spanMs: 990, count: 100 };

const shop = record([
    { frames: [RUN, SERVE, SEARCH, QUERY], count: 600 },
    { frames: [RUN, SERVE, ITEM, QUERY], count: 200 },
    { frames: ['main', 'compress'], count: 200, pid: 200, process: 'gzip', tid: 200 },
    ...[1, 2].map((i) => ({
        ...waiting,
        frames: [RUN, SERVE, CHARGE, 'java/lang/Thread.sleep'],
        thread: `http-${i}`,
        tid: 110 + i,
    })),
    ...[1, 2, 3].map((i) => ({
        ...waiting,
        frames: [
            RUN,
            'java/util/concurrent/ThreadPoolExecutor.getTask',
            'jdk/internal/misc/Unsafe.park',
        ],
        thread: `spare-${i}`,
        tid: 120 + i,
    })),
]);
const shopPage = report('.html', shop);

function findings(page, heading) {
    return page
        .locator('#findings section', { hasText: new RegExp(`^${heading}`) })
        .locator('.finding');
}

browserTest("a page opens on the summary's findings, beside its view", async (open) => {
    const summary = JSON.parse(readFileSync(report('.txt', '-o', 'summary', '--json', shop)));
    const page = await open(shopPage, SMALL_WINDOW);
    const paths = await findings(page, 'Hot paths of app.Main').allTextContents();
    assert.ok(paths.includes(`60.0%${SEARCH}`), paths.join());
    assert.deepEqual(
        paths.map((text) => text.replaceAll('/', '.')),
        summary.hot_paths.map(
            ({ percent, method }) => `${percent.toFixed(1)}%${method.replaceAll('/', '.')}`,
        ),
    );
    const graph = await page.locator('#flame-canvas').boundingBox();
    assert.ok(graph.width > 750 && graph.height > 400 && graph.y + graph.height < 650);

    await page.getByRole('button', { name: 'Close the findings' }).click();
    assert.ok((await page.locator('#flame-canvas').boundingBox()).width > 1050);
    await press(page, 'f');
    assert.ok(await findings(page, 'Processes').first().isVisible());
});

browserTest('a click on a finding leads to its place in the graph', async (open) => {
    const page = await open(shopPage);
    await press(page, 'r', '3');
    await findings(page, 'Hot paths')
        .filter({ hasText: `20.0%${QUERY}` })
        .click();
    assert.deepEqual(await whereabouts(page), ['Flame graph', QUERY]);
    assert.deepEqual((await trail(page)).slice(-3), [SERVE, ITEM, QUERY]);
    await findings(page, 'Hottest leaves')
        .filter({ hasText: `80.0%${QUERY}` })
        .click();
    assert.deepEqual((await trail(page)).slice(-3), [SERVE, SEARCH, QUERY]);
    assert.equal(await textOf(page, '#flame-more'), '1 match outside the zoom');
    await findings(page, 'Processes').filter({ hasText: 'gzip' }).click();
    assert.equal(await selectedText(page), '200 samples');

    await pick(page, 'event', 'wall');
    assert.match(await textOf(page, '#findings p'), /leave out the 3 that were idle/);
    await press(page, '2');
    await findings(page, 'Waits').first().click();
    assert.deepEqual(await whereabouts(page), ['Call tree', 'java/lang/Thread.sleep']);
    assert.equal(await textOf(page, '#threads > button'), '2 threads');
});

browserTest(
    'a finding leads to its own samples, and not to those of a heavier one',
    async (open) => {
        const [POOL, SLEEP] = ['org/h2/Pool.getConnection', 'java/lang/Thread.sleep'];
        const input = record([
            { ...waiting, frames: [RUN, SERVE, CHARGE, POOL, SLEEP], count: 900 },
            { ...waiting, frames: [RUN, SERVE, CHARGE, SLEEP] },
        ]);
        const page = await open(report('.html', input));
        for (const heading of ['Waits', 'Hot paths']) {
            await findings(page, heading).filter({ hasText: '90.0%' }).click();
            assert.deepEqual((await trail(page)).slice(-2), [CHARGE, POOL]);
            await findings(page, heading).filter({ hasText: '10.0%' }).click();
            assert.deepEqual((await trail(page)).slice(-2), [CHARGE, SLEEP]);
        }
    },
);

browserTest('a finding about locks leads to a graph of the time waited', async (open) => {
    const input = record([
        { event: 'lock', frames: [SERVE, SEARCH], count: 2, weight: 9e9 },
        { event: 'lock', frames: [SERVE, ITEM], count: 200, weight: 1e9 },
    ]);
    const page = await open(report('.html', input));
    await findings(page, 'Hot paths')
        .filter({ hasText: `90.0%${SEARCH}` })
        .click();
    assert.ok(await page.getByText('90.00% of all').isVisible());
});

browserTest("the JIT compiler's and the kernel's shares lead to their frames", async (open) => {
    const compiler = [
        'Thread::call_run',
        'CompileBroker::compiler_thread_loop',
        'Compile::Compile',
    ];
    const input = record([
        { frames: [RUN, SERVE], count: 50 },
        { frames: [RUN, SERVE, 'write', ['vfs_write', KINDS.kernel]], count: 20 },
        { frames: compiler, count: 30, thread: 'C2 CompilerThread0', tid: 102 },
    ]);
    const page = await open(report('.html', input));
    await findings(page, 'What was running').filter({ hasText: '20.0%Kernel' }).click();
    assert.equal(await textOf(page, '#matched'), '20.00% matched');
    await findings(page, 'What was running').filter({ hasText: 'JIT compiler' }).click();
    assert.deepEqual(await whereabouts(page), ['Flame graph', compiler[1]]);
});

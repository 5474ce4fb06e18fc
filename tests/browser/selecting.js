/* Narrowing a page by time, event, process, thread and state. */

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { EXAMPLE, MAIN, PARSE } from './example.js';
import { browserTest, record, report, writeFile } from './harness.js';
import { clickFrame, framePoint, listRow, textOf, trail } from './reading.js';
import { hoverFrame, listRows, numberIn, pick, press, selectedText } from './reading.js';

/** Ten seconds: one sample each 10 ms in `early` for four, then in `late`, as two runs. */
const timed = record([
    { frames: ['main', 'early'], count: 400, ms: 0, spanMs: 3990 },
    { frames: ['main', 'late'], count: 600, ms: 4000, spanMs: 5990 },
]);

async function rangeMs(page) {
    const text = await page.locator('#range').textContent();
    return text.split('–').map((end) => Math.round(numberIn(end) * 1000));
}

async function drag(page, id, from, to) {
    const { x, y, width, height } = await page.locator(id).boundingBox();
    await page.mouse.move(x + from * width, y + height / 3);
    await page.mouse.down();
    await page.mouse.move(x + to * width, y + height / 2);
    await page.mouse.up();
    await page.locator('#range').waitFor();
    return rangeMs(page);
}

browserTest(
    'a range dragged on the heatmap narrows every view, as --from and --to do',
    async (open) => {
        const page = await open(report('.html', '-o', 'heatmap', timed));
        const [from, to] = await drag(page, '#heatmap', 0.3, 0.7);
        assert.ok(from > 2000 && from < 3500 && to > 6000 && to < 7500, `${from} to ${to}`);
        const [early, late] = [(4000 - from) / 10, (to - 4000) / 10];
        assert.equal(await selectedText(page), `${early + late} samples`);
        assert.equal(numberIn((await hoverFrame(page, 0.01, 2)).Total), early);
        await press(page, '3');
        assert.deepEqual((await listRows(page, 'methods'))[0], ['late', late, late]);
        const collapsed = report('.collapsed', '--from', `${from}ms`, '--to', `${to}ms`, timed);
        assert.equal(readFileSync(collapsed, 'utf8'), `main;early ${early}\nmain;late ${late}\n`);
        await press(page, 'Escape');
        assert.equal(await selectedText(page), '1,000 samples');
    },
);

browserTest('the timeline picks a range too, and the keys move it', async (open) => {
    const page = await open(report('.html', timed));
    const [from, to] = await drag(page, '#timeline', 0.5, 0.2);
    assert.ok(Math.abs(from - 2000) <= 100 && Math.abs(to - 5000) <= 100, `${from} to ${to}`);
    await press(page, 'ArrowDown', 'Shift+ArrowDown');
    assert.deepEqual(await rangeMs(page), [from + 20, to + 40]);
    assert.equal(await selectedText(page), `${(to + 20 - from) / 10} samples`);
});

browserTest(
    'an input without times says why it has no heatmap, and keeps its fractions',
    async (open) => {
        const page = await open(
            report('.html', '-o', 'heatmap', writeFile('.txt', 'a;b 1.25\na;c 2.5\n')),
        );
        assert.ok(await page.locator('#no-times').isVisible());
        assert.equal((await hoverFrame(page, 0.1, 2)).Total, '1.25 samples 33.33%');
    },
);

browserTest(
    'the pickers narrow by event, process, state and one of 3,000 threads',
    async (open) => {
        const pool = Array.from({ length: 3000 }, (_, i) => ({
            frames: ['serve'],
            count: 1 + (i % 2),
            tid: 1000 + i,
            thread: `pool-${i}`,
            state: i % 2 ? 'sleeping' : 'running',
        }));
        const other = { pid: 200, process: 'nginx', tid: 200, frames: ['accept'], count: 7 };
        const allocation = { event: 'alloc', frames: ['grow'], count: 3, weight: 3 << 20 };
        const page = await open(report('.html', record([...pool, other, allocation])));
        assert.equal((await hoverFrame(page, 0.5, 1)).name, '[app.Main pid=100]');

        await press(page, 'h');
        await page.keyboard.type('pool-299');
        await press(page, 'Enter');
        assert.equal(
            await selectedText(page),
            '17 samples',
            'pool-299, and pool-2990 to pool-2999',
        );
        await page.locator('#states > button').click();
        await page.locator('#states .row', { hasText: 'sleeping' }).click();
        assert.equal(await selectedText(page), '12 samples');
        await page.locator('#states > button').click();
        await page.locator('#states .row', { hasText: 'running' }).locator('.check').click();
        assert.equal(await selectedText(page), '17 samples');

        await press(page, 'Escape', 'p');
        assert.deepEqual((await listRows(page, 'processes')).slice(1), [
            ['[app.Main pid=100]', 4500],
            ['[nginx pid=200]', 7],
        ]);
        await press(page, 'ArrowDown', 'ArrowDown', 'Enter');
        assert.equal((await hoverFrame(page, 0.5, 1)).name, 'accept');
        await pick(page, 'event', 'alloc');
        assert.ok(await page.locator('#empty').isVisible());
        await page.locator('#processes > button').click();
        await press(page, 'Enter');
        assert.equal(await selectedText(page), '3 MiB (3,145,728 bytes)');
    },
);

browserTest('ticks in a filtered list add to the earlier ones', async (open) => {
    const names = ['http-1', 'http-2', 'db-1', 'db-2', 'timer', 'idle'];
    const threads = names.map((thread, i) => ({
        frames: ['run'],
        thread,
        tid: i + 1,
        count: 2 ** i,
    }));
    const page = await open(report('.html', record(threads)));
    const tick = (name) => listRow(page, 'threads', name).locator('.check').click();
    const filter = async (text) => {
        await press(page, 'Control+a');
        await page.keyboard.type(text);
    };
    await press(page, 'h');
    await filter('http');
    await tick('Matching');
    assert.equal(await selectedText(page), '3 samples');
    await filter('db');
    await tick('Matching');
    assert.equal(await selectedText(page), '15 samples');
    await tick('db-1');
    assert.equal(await selectedText(page), '11 samples');
    await filter('timer');
    await press(page, 'Enter');
    assert.equal(await selectedText(page), '27 samples');
    assert.equal(await textOf(page, '#threads > button'), '4 threads');
});

browserTest('the click that closes a picker or the menu does not zoom', async (open) => {
    const page = await open(report('.html', record(EXAMPLE)));
    const openers = [
        () => press(page, 'h'),
        async () => page.mouse.click(...(await framePoint(page, 0.9, 1)), { button: 'right' }),
    ];
    for (const opener of openers) {
        await opener();
        assert.equal(await page.locator('.popup:visible').count(), 1);
        await clickFrame(page, 0.2, 2);
        assert.equal(await page.locator('.popup:visible').count(), 0);
        assert.deepEqual(await trail(page), ['all']);
    }
    await clickFrame(page, 0.2, 2);
    assert.deepEqual(await trail(page), ['all', MAIN, PARSE]);
});

browserTest('each event and state is explained where it is picked', async (open) => {
    const states = ['running', 'runnable', 'sleeping'];
    const input = record([
        ...['cpu', 'alloc', 'sched:sched_switch'].map((event) => ({ frames: ['f'], event })),
        ...states.map((state) => ({ frames: ['f'], event: 'wall', state })),
    ]);
    const page = await open(report('.html', input));
    const meaning = (picker, name) =>
        listRow(page, picker, new RegExp(`^${name}`))
            .locator('small')
            .innerText();
    await press(page, 'e');
    assert.match(await meaning('event', 'cpu'), /Time on a CPU/);
    assert.match(await meaning('event', 'alloc'), /Bytes allocated/);
    assert.match(await meaning('event', 'sched'), /tracepoint/);
    assert.match(await meaning('event', 'wall'), /whether it ran or waited/);
    await page.keyboard.type('wall');
    await press(page, 'Enter', 'w');
    assert.match(await meaning('states', 'running'), /On a CPU/);
    assert.match(await meaning('states', 'runnable'), /waiting for a CPU/);
    assert.match(await meaning('states', 'sleeping'), /a lock, I\/O/);
});

const TAGGED = [
    { frames: ['serve', 'cart'], count: 6, tags: { endpoint: '/cart', tenant: '<b>a</b>' } },
    { frames: ['serve', 'cart'], count: 3, tags: { endpoint: '/cart', tenant: 'b' } },
    { frames: ['serve', 'pay'], count: 2, tags: { endpoint: '/pay', tenant: 'b' } },
    { frames: ['idle'], count: 1 },
];

browserTest('a picker for each key narrows by tags, and a link keeps that', async (open) => {
    const traces = [...Array(201).keys()].map((id) => ({
        frames: ['f'],
        event: 'wall',
        tags: { trace: id },
    }));
    const page = await open(report('.html', record([...TAGGED, ...traces])));
    assert.equal(await page.locator('#tag-2').isVisible(), false);
    await press(page, 'g');
    await page.keyboard.type('cart');
    await press(page, 'Enter');
    assert.equal(await selectedText(page), '9 samples');
    await page.click('#tag-1 > button');
    await listRow(page, 'tag-1', 'tenant=<b>a</b>').click();
    assert.equal(await selectedText(page), '6 samples');
    const copy = await open(page.url());
    assert.equal(await selectedText(copy), '6 samples');
    assert.equal(await textOf(copy, '#tag-0 > button'), 'endpoint=/cart');
});

browserTest('--by-tag gives each value a root, into which a link can zoom', async (open) => {
    const page = await open(report('.html', record(TAGGED), '--by-tag', 'tenant'));
    await clickFrame(page, 0.8, 2);
    assert.deepEqual(await trail(page), ['all', '[tenant=b]', 'serve']);
    assert.deepEqual(await trail(await open(page.url())), ['all', '[tenant=b]', 'serve']);
});

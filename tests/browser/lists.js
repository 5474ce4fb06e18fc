/* The call tree and the table of methods. */

import assert from 'node:assert/strict';
import { EXAMPLE, MAIN, PARSE, WALK } from './example.js';
import { browserTest, record, report, seededRandom } from './harness.js';
import { listRows, press, search } from './reading.js';

const example = record(EXAMPLE);

browserTest('the call tree opens and closes, by pointer and by key', async (open) => {
    const page = await open(report('.html', '-o', 'tree', example));
    const top = [
        [MAIN, 1, 100, 5],
        [PARSE, 2, 40, 40],
        [WALK, 2, 30, 10],
        ['write', 2, 25, 15],
    ];
    assert.deepEqual(await listRows(page, 'tree'), top);
    await page.locator('#tree .row', { hasText: 'write' }).click();
    assert.deepEqual(await listRows(page, 'tree'), [...top, ['sys_write_[k]', 3, 10, 10]]);
    await press(page, 'ArrowLeft', 'ArrowUp', '*');
    assert.deepEqual((await listRows(page, 'tree')).slice(3), [
        [WALK, 3, 20, 10],
        [WALK, 4, 10, 10],
        top[3],
    ]);
    await search(page, 'sys_');
    await press(page, 'Enter');
    assert.equal(await page.locator('#tree .current .name').textContent(), 'sys_write_[k]');
});

browserTest(
    "with -t --reverse a busy thread's leaves stay under it, among 200 idle ones",
    async (open) => {
        const idle = Array.from({ length: 200 }, (_, i) => ({
            frames: ['run', 'wait'],
            tid: 200 + i,
            thread: 'idle',
        }));
        const busy = [
            { frames: ['run', 'hash'], count: 90, tid: 1, thread: 'one' },
            { frames: ['run', 'wait'], count: 10, tid: 1, thread: 'one' },
            { frames: ['run', 'hash'], count: 50, tid: 2, thread: 'two' },
        ];
        const page = await open(
            report('.html', '-o', 'tree', '-t', '--reverse', record([...idle, ...busy])),
        );
        await press(page, '*');
        assert.deepEqual((await listRows(page, 'tree')).slice(0, 6), [
            ['[one tid=1]', 1, 100],
            ['hash', 2, 90],
            ['run', 3, 90],
            ['wait', 2, 10],
            ['run', 3, 10],
            ['[two tid=2]', 1, 50],
        ]);
        await press(page, 't');
        assert.deepEqual((await listRows(page, 'tree'))[0], ['wait', 1, 210]);
    },
);

browserTest('the table counts recursion once, sorts, and leads to callers', async (open) => {
    const page = await open(report('.html', example));
    await page.getByRole('tab', { name: 'Methods' }).click();
    const [parse, walk, write, kernel, main] = [
        [PARSE, 40, 40],
        [WALK, 30, 30],
        ['write', 15, 25],
        ['sys_write_[k]', 10, 10],
        [MAIN, 5, 100],
    ];
    assert.deepEqual(await listRows(page, 'methods'), [parse, walk, write, kernel, main]);
    await press(page, 'ArrowDown');
    assert.deepEqual(await listRows(page, 'callers'), [
        [WALK, 1, 30],
        [WALK, 2, 20],
        [MAIN, 3, 10],
        [WALK, 3, 10],
        [MAIN, 2, 10],
    ]);
    assert.deepEqual(await listRows(page, 'callees'), [
        [WALK, 1, 30],
        [WALK, 2, 20],
        [WALK, 3, 10],
    ]);
    await page.locator('[value=total]').click();
    assert.deepEqual(await listRows(page, 'methods'), [main, parse, walk, write, kernel]);
    await page.locator('[value=total]').click();
    await search(page, 'write');
    assert.deepEqual(await listRows(page, 'methods'), [kernel, write]);
});

/** Sums samples under each of the keys that `keysOf` gives them. */
function sumBy(samples, keysOf) {
    const sums = {};
    for (const sample of samples) {
        for (const key of new Set(keysOf(sample))) {
            sums[key] = (sums[key] ?? 0) + sample.count;
        }
    }
    return sums;
}

browserTest('every node of a random profile has its weight, whichever way round', async (open) => {
    const random = seededRandom(1);
    const samples = Array.from({ length: 45 }, () => ({
        frames: Array.from({ length: 1 + random(5) }, () => [`A.m${random(3)}`, 5 + random(4)]),
        count: 20 + random(10),
        tid: 1 + random(2),
    }));
    const namesOf = (sample) => sample.frames.map(([name]) => name);
    const page = await open(report('.html', '-o', 'tree', '-t', record(samples)), {
        viewport: { width: 900, height: 2400 },
    });
    for (const pathOf of [namesOf, (sample) => namesOf(sample).reverse()]) {
        await press(page, 'End', '*', 'Home', '*');
        const path = [];
        const shown = (await listRows(page, 'tree')).map(([name, level, total]) => {
            path.splice(level - 1, Infinity, name);
            return [path.join(), total];
        });
        const expected = sumBy(samples, (sample) =>
            [`[main tid=${sample.tid}]`, ...pathOf(sample)].map((_, i, all) =>
                all.slice(0, i + 1).join(),
            ),
        );
        assert.deepEqual(Object.fromEntries(shown), expected);
        await press(page, 'r');
    }
    await press(page, '3');
    const [self, total] = [
        sumBy(samples, (sample) => namesOf(sample).slice(-1)),
        sumBy(samples, namesOf),
    ];
    assert.deepEqual(
        (await listRows(page, 'methods')).sort(),
        Object.keys(total)
            .sort()
            .map((name) => [name, self[name], total[name]]),
    );
});

/* The verdict on a profile's quality. */

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { browserTest, record, report, writeFile } from './harness.js';
import { listRows, pick, press, textOf } from './reading.js';

const whole = record([{ frames: ['main'], count: 400 }]);

/** The dialog's rows about the event: each term, with its meaning and its figure. */
function eventFacts(page) {
    return page.locator('#event-facts dt').evaluateAll((terms) =>
        terms.map((term) => ({
            term: term.firstChild.textContent,
            meaning: term.lastChild.textContent,
            value: term.nextSibling.textContent,
        })),
    );
}

browserTest('the verdict is on the event shown, with counts and meanings', async (open) => {
    const stackless = record([{ frames: [], event: 'alloc', count: 100, weight: 1 << 20 }]);
    const page = await open(report('.html', report('.jfr', whole, stackless)));
    assert.equal(await textOf(page, '#quality'), 'Quality');
    await press(page, 'q');
    assert.match(
        await textOf(page, '#verdict'),
        /^You can rely on cpu\..*400 samples.* 4\.9 points/,
    );
    assert.equal(await page.locator('dialog .warning').count(), 0);

    await press(page, 'q');
    await pick(page, 'event', 'alloc');
    await page.getByRole('button', { name: '1 warning' }).click();
    assert.match(
        await textOf(page, '#verdict'),
        /^Do not rely on the graph of alloc\.100 of 100 samples \(100\.00%\) have an incomplete/,
    );
    const facts = await eventFacts(page);
    assert.deepEqual(
        facts.map(({ term, value }) => [term, value]),
        [
            ['Samples', '100'],
            ['Lost', 'none'],
            ['Truncated stacks', 'none'],
            ['Incomplete stacks', '100 (100.00%)'],
            ['no stack', '100 (100.00%)'],
        ],
    );
    assert.deepEqual(
        facts.filter(({ meaning }) => !meaning),
        [],
    );
});

browserTest('few samples and lost ones are warnings, even if a filter hides them', async (open) => {
    const input = writeFile('.collapsed', 'main;work 45\n[lost] 5\n');
    const warnings = async (...options) =>
        (await open(report('.html', ...options, input))).locator('#verdict p').allTextContents();
    assert.deepEqual(await warnings(), [
        'With only 50 samples, a share can be off by 14 points. Record for longer.',
        '5 of 50 samples (10.00%) were lost, so other shares are too low.',
    ]);
    assert.match((await warnings('-I', 'work'))[1], /lost samples that this page does not show: 5/);
});

browserTest('a recording that was cut short raises a warning, which says why', async (open) => {
    const bytes = readFileSync(whole);
    const page = await open(
        report('.html', writeFile('.data', Buffer.concat([bytes, bytes.subarray(0, -9)]))),
    );
    await page.getByRole('button', { name: '1 warning' }).click();
    assert.match(await page.locator('#facts dd.warning').innerText(), /\d+\.data/);
});

browserTest('approximate inlining is marked, and the warning gives the bounds', async (open) => {
    const stacks = 'a/A.run;a/A.hot;[approximate: or a/A.hidden] 60\na/A.run;a/A.cold 40\n';
    const page = await open(report('.html', writeFile('.collapsed', stacks)));
    await page.getByRole('tab', { name: 'Methods' }).click();
    assert.deepEqual(await listRows(page, 'methods'), [
        ['a/A.hot (approximate)', 60, 60],
        ['a/A.cold', 40, 40],
        ['a/A.run', 0, 100],
    ]);
    await page.getByRole('button', { name: '1 warning' }).click();
    assert.equal(await page.locator('#facts dd.warning').innerText(), '60.00% of cpu');
    assert.match(await page.locator('#facts').innerText(), /a\/A\.hidden\s+0% to 60%/);
});

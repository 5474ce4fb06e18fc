/* The search field, and the marks of its matches. */

import assert from 'node:assert/strict';
import { EXAMPLE, PARSE, WALK } from './example.js';
import { browserTest, record, report } from './harness.js';
import { canvasColour, frameColour, press, search, textOf, themeColour } from './reading.js';
import { whereabouts } from './reading.js';

const example = report('.html', record(EXAMPLE));

browserTest(
    'a search counts its matches, has buttons, and says if there are none',
    async (open) => {
        const page = await open(example);
        await search(page, 'parse|walk|sys_');
        assert.equal(await textOf(page, '#match-count'), '3');
        for (const [button, count, name] of [
            ['Next', '1 of 3', PARSE],
            ['Next', '2 of 3', WALK],
            ['Previous', '1 of 3', PARSE],
            ['Previous', '3 of 3', 'sys_write_[k]'],
        ]) {
            await page.getByRole('button', { name: `${button} match` }).click();
            assert.equal(await textOf(page, '#match-count'), count);
            assert.deepEqual(await whereabouts(page), ['Flame graph', name]);
        }
        assert.equal(await textOf(page, '#flame-more'), '2 matches outside the zoom');
        await press(page, '3', 'n');
        assert.equal(await textOf(page, '#match-count'), '2 of 3');
        assert.equal(await search(page, 'absent'), 'No match');
        assert.ok(await page.locator('#match-steps').isHidden());
    },
);

browserTest('a star in a search is any text, as in -I', async (open) => {
    const page = await open(example);
    for (const [text, share] of [
        ['*Parser*', 40],
        ['app.T*', 30],
        ['*.walk', 30],
        ['sys*write', 10],
        ['w*', 25],
        ['Par*se', 40],
        ['"write"', 25],
    ]) {
        assert.equal(await search(page, text), `${share}.00% matched`, text);
    }
    assert.equal(await search(page, '"rite"'), 'No match');
});

browserTest('typing after Enter goes on in the search field', async (open) => {
    const page = await open(example);
    await press(page, '/', 'w', 'Enter', 'r', 'i', 't', 'e');
    assert.equal(await page.locator('#search').inputValue(), 'write');
    assert.equal(await page.locator('.switch[aria-pressed=true]').count(), 0);
});

browserTest('matches that are too thin or too far up to see are marked', async (open) => {
    const input = record([
        { frames: ['a'], count: 50_000 },
        { frames: ['b', 'c', 'needle'] },
        { frames: ['d'], count: 25_000 },
        { frames: ['e', ...Array(80).fill('deep'), 'needle'], count: 25_000 },
    ]);
    const page = await open(report('.html', input));
    await search(page, 'needle');
    const match = await themeColour(page, 'match');
    assert.deepEqual(await frameColour(page, 0.4995, 3), match);
    const { x, y, width } = await page.locator('#flame-canvas').boundingBox();
    assert.deepEqual(await canvasColour(page, '#flame-canvas', [x + 0.875 * width, y + 9]), match);
    assert.match(await textOf(page, '#flame-more'), /more rows · 1 match out of sight$/);
});

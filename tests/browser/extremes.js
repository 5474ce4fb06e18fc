/* Profiles that are large, deep, long or hostile. */

import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { inflateSync } from 'node:zlib';
import { browserTest, record, report, seededRandom, writeFile } from './harness.js';
import { hoverFrame, listRows, numberIn, press, search } from './reading.js';
import { eventually, selectedText, svgBoxes, tooltip, whereabouts } from './reading.js';

/** Like a large program's: each stack shares a start with an earlier one, then goes its own way. */
function branchingStacks(count) {
    const random = seededRandom(2);
    const method = (id) => `com/example/module${id % 40}/Class${id % 997}.method${id}`;
    const stacks = [[method(0)]];
    const distinct = new Map();
    while (distinct.size < count) {
        const trunk = stacks[random(stacks.length)];
        const stack = trunk.slice(
            0,
            Math.min(trunk.length - random(Math.min(trunk.length, 6)), 60),
        );
        for (let added = 1 + random(10); added > 0; added--) {
            stack.push(method(random(20000)));
        }
        stacks.push(stack);
        distinct.set(stack.join(';'), 1 + random(20));
    }
    return [...distinct];
}

browserTest(
    'a profile of 100,000 distinct stacks opens, zooms and adds up',
    async (open, { context }) => {
        const stacks = branchingStacks(100_000);
        const sum = (test) =>
            stacks.reduce((total, [line, count]) => total + (test(line) ? count : 0), 0);
        const path = report(
            '.html',
            writeFile('.txt', stacks.map((stack) => `${stack.join(' ')}\n`).join('')),
        );
        const page = await open(path);
        const openMs = await page.evaluate(
            () => performance.getEntriesByName('shown')[0].startTime,
        );
        assert.equal(
            numberIn(await selectedText(page)),
            sum(() => true),
        );
        assert.ok(statSync(path).size < 3e6);

        await press(page, 'ArrowUp', 'ArrowUp');
        const zoomMs = await page.evaluate(() => {
            const began = performance.now();
            document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter' }));
            return performance.now() - began;
        });
        const { name, Total } = await tooltip(page);
        assert.equal(
            numberIn(Total),
            sum((line) => line.split(';', 2)[1] === name),
        );
        const share = sum((line) => line.includes('/module7/')) / sum(() => true);
        assert.equal(await search(page, '/module7/'), `${(100 * share).toFixed(2)}% matched`);
        await search(page, '');
        await press(page, 'ArrowDown', '3');
        const [hottest, self, total] = (await listRows(page, 'methods'))[0];
        assert.equal(
            self,
            sum((line) => line.endsWith(hottest)),
        );
        assert.equal(
            total,
            sum((line) => `${line};`.includes(`${hottest};`)),
        );
        context.diagnostic(
            `${statSync(path).size} bytes, opened in ${Math.round(openMs)} ms, zoomed in ${Math.round(zoomMs)} ms`,
        );
    },
);

browserTest('a stack 20,000 deep can be followed to its end in every view', async (open) => {
    const input = record([{ frames: [...Array(20_000).fill('recurse'), 'bottom'], count: 3 }]);
    const page = await open(report('.html', input));
    assert.equal(await search(page, 'bottom'), '100.00% matched');
    await press(page, 'Enter');
    assert.equal((await tooltip(page)).Self, '3 samples 100.00%');
    await press(page, 'ArrowDown', '2', 'n');
    assert.deepEqual((await listRows(page, 'tree')).at(-1), ['bottom', 20_001, 3, 3]);
    await press(page, 'Escape', '3');
    assert.deepEqual(await listRows(page, 'methods'), [
        ['bottom', 3, 3],
        ['recurse', 0, 3],
    ]);
    assert.equal(readFileSync(report('.svg', input), 'utf8').match(/<title>/g).length, 20_002);
});

browserTest('millions of samples make a small page with exact totals', async (open) => {
    const threads = Array.from({ length: 500 }, (_, i) => ({
        frames: ['run', `wait${i}`],
        event: 'wall',
        tid: 1 + i,
        count: 30_001,
        weight: 3e11 + i,
        ms: i,
        spanMs: 300_000,
    }));
    const path = report('.html', '--total', record(threads));
    const page = await open(path);
    const total = threads.reduce((sum, { weight }) => sum + weight, 0);
    assert.equal(await selectedText(page), `41.7 h (${total.toLocaleString('en-US')} ns)`);
    await press(page, 'm');
    assert.equal(await selectedText(page), '15,000,500 samples');
    assert.ok(statSync(path).size < 500e3);
});

const MARKUP = '</script></title><img src=x onerror=alert(1)>]]>&amp;"\'{{data}}';
/** Each name, and how it is shown. */
const HOSTILE = [
    [MARKUP, MARKUP],
    ['a;b 12', 'a;b 12'],
    ['two\nlines', 'two\\nlines'],
    ['🔥 火', '🔥 火'],
];
const hostile = record([
    { frames: HOSTILE.map(([name]) => name), thread: MARKUP, process: MARKUP, event: MARKUP },
]);

browserTest('hostile names stay text in the page', async (open) => {
    const page = await open(report('.html', '-t', '--title', MARKUP, hostile));
    const shown = [`[${MARKUP} tid=101]`, ...HOSTILE.map(([, text]) => text)];
    assert.equal(await page.title(), MARKUP);
    assert.equal(await page.locator('#event > button').textContent(), MARKUP);
    assert.equal((await hoverFrame(page, 0.5, 2)).name, MARKUP);
    assert.equal(await page.locator('#findings-title').textContent(), `Findings for ${MARKUP}`);
    assert.ok((await page.locator('.finding .name').allTextContents()).includes(MARKUP));
    await press(page, '2');
    assert.deepEqual(
        (await listRows(page, 'tree')).map(([name]) => name),
        shown,
    );
    assert.equal(await page.locator('img').count(), 0);
});

browserTest(
    'hostile text stays text in the URL, in a saved page and in a picture',
    async (open) => {
        const page = await open(report('.html', '--title', MARKUP, hostile));
        await press(page, '3', 'End', '/');
        await page.keyboard.insertText(MARKUP);
        await press(page, 'Enter');
        await eventually(() => new URLSearchParams(page.url().split('#')[1]).get('method'), MARKUP);
        const saved = writeFile('.html', (await page.content()).replaceAll(/ style="[^"]*"/g, ''));
        for (const copy of [await open(page.url()), await open(saved)]) {
            assert.equal(await copy.locator('#search').inputValue(), MARKUP);
            assert.deepEqual(await whereabouts(copy), ['Methods', MARKUP]);
            assert.equal(await copy.locator('img').count(), 0);
        }
        const [download] = await Promise.all([page.waitForEvent('download'), page.click('#save')]);
        assert.match(download.suggestedFilename(), /^script-title-img[\w-]+\.png$/);
    },
);

browserTest('a URL with nonsense in it opens the page as it is', async (open) => {
    const keys = ['view', 'event', 'measure', 'process', 'threads', 'state', 'ms', 'side', 'theme'];
    const url = pathToFileURL(report('.html', hostile)).href;
    for (const value of ['__proto__', '%', '9999999-1..']) {
        const state = [...keys, 'sort', 'method', 'zoom', 'scroll', 'row', 'open'].map(
            (key) => `${key}=${value}`,
        );
        const page = await open(`${url}#${state.join('&')}`);
        assert.deepEqual(await whereabouts(page), ['Flame graph', 'all']);
        await press(page, '2', '3');
        assert.equal((await listRows(page, 'methods')).length, HOSTILE.length);
    }
});

browserTest('a URL with a huge search opens the page', async (open) => {
    const url = pathToFileURL(report('.html', hostile)).href;
    const page = await open(`${url}#search=${'a'.repeat(40_000)}`);
    assert.deepEqual(await whereabouts(page), ['Flame graph', 'all']);
    assert.ok(await page.locator('#failure').isHidden());
});

browserTest('hostile names stay text in the SVG', async (open) => {
    const picture = await open(
        report('.svg', hostile, record([{ frames: ['\uffff'], process: MARKUP, event: MARKUP }])),
    );
    assert.equal(await picture.locator('parsererror, img, script').count(), 0);
    assert.equal(await picture.locator('text').first().textContent(), MARKUP);
    assert.deepEqual(
        (await svgBoxes(picture)).map(({ title }) => title.replace(/ \(\d.*/, '')).sort(),
        ['all', '\\uffff', ...HOSTILE.map(([, text]) => text)].sort(),
    );
});

browserTest(
    "the page's policy stops a script that is not its own",
    async (open, { complaints }) => {
        const html = readFileSync(report('.html', hostile), 'utf8');
        const page = await open(
            writeFile('.html', html.replace('<body>', '<body><script>window.ran = true</script>')),
        );
        assert.equal(await page.evaluate(() => window.ran), undefined);
        assert.match(complaints.pop(), /Content Security Policy/);
    },
);

browserTest('a page holds no name that its filters left out', async (open) => {
    const input = record([
        { frames: ['kept'] },
        { frames: ['secret'], pid: 200, process: 'secret', tid: 200, thread: 'secret' },
    ]);
    const path = report('.html', '-X', 'secret', input);
    const data = /id="data"[^>]*>([^<]*)/.exec(readFileSync(path, 'utf8'))[1];
    const text = inflateSync(Buffer.from(data, 'base64')).toString();
    assert.deepEqual([text.includes('kept'), text.includes('secret')], [true, false]);
    assert.equal(await selectedText(await open(path)), '1 sample');
});

browserTest('a damaged page says so', async (open, { complaints }) => {
    const html = readFileSync(report('.html', hostile), 'utf8');
    const page = await open(writeFile('.html', html.replace(/(id="data"[^>]*>.{40}).{40}/, '$1')));
    assert.match(await page.locator('#failure').textContent(), /may be damaged/);
    assert.equal(complaints.splice(0).length, 1);
});

browserTest('a page without samples opens in every view, and says so', async (open) => {
    const page = await open(report('.html', record([{ frames: [], count: 0 }])));
    await press(page, '2', 'End', '*', 'M', '3', 'End', 'F', '4');
    assert.ok(await page.locator('#empty').isVisible());
    assert.match(await page.locator('#verdict').textContent(), /There are no samples/);
});

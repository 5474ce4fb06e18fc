/* The view in the URL, in a saved copy of the page, and in a picture. */

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { EXAMPLE, MAIN, PARSE, TWO_PROCESSES, WALK } from './example.js';
import { browserTest, record, report, writeFile } from './harness.js';
import { clickFrame, eventually, frameColour, framePoint, listRow, listRows } from './reading.js';
import { pick, press, search, selectedText, trail, watchCanvasTexts } from './reading.js';
import { whereabouts } from './reading.js';

const example = report('.html', record(EXAMPLE));

/** All that the page shows. */
function appearance(page) {
    return page.evaluate(() => ({
        text: document.body.innerText,
        search: document.querySelector('#search').value,
        pressed: [...document.querySelectorAll('[aria-pressed=true]')].map(({ id }) => id),
        theme: document.documentElement.dataset.theme,
        graph: document.querySelector('#flame-view').offsetParent
            ? document.querySelector('#flame-canvas').toDataURL()
            : null,
    }));
}

/** Waits for the URL to take in the latest change, which sets `key`. */
function urlWith(page, key) {
    return page.waitForURL((url) => new URLSearchParams(url.hash.slice(1)).has(key));
}

browserTest('Back undoes a zoom, a view and a filter, and Forward redoes them', async (open) => {
    const page = await open(example);
    await clickFrame(page, 0.5, 2);
    await clickFrame(page, 0.1, 3);
    await press(page, 'm', 'T', 'ArrowUp', 'ArrowUp');
    await page.goBack();
    await eventually(() => whereabouts(page), ['Flame graph', WALK]);
    await page.goBack();
    await eventually(() => selectedText(page), '100 samples');
    assert.deepEqual(await trail(page), ['all', MAIN, WALK, WALK]);
    await page.goBack();
    await eventually(() => trail(page), ['all', MAIN, WALK]);
    await page.goBack();
    await eventually(() => trail(page), ['all']);
    await page.goForward();
    await eventually(() => trail(page), ['all', MAIN, WALK]);
});

browserTest('a link and a reload show the same graph', async (open) => {
    const page = await open(report('.html', record(TWO_PROCESSES)));
    await pick(page, 'processes', '[app.Main pid=100]');
    await pick(page, 'threads', '[worker tid=102] in [app.Main pid=100]');
    await pick(page, 'event', 'alloc');
    await pick(page, 'event', 'cpu');
    await page.locator('#timeline').press('ArrowRight');
    await press(page, 'm', 't', 'r', 'i', 'd');
    await clickFrame(page, 0.1, 2);
    await search(page, 'main');
    await urlWith(page, 'search');
    await page.mouse.move(0, 0);
    const expected = await appearance(page);
    assert.deepEqual(await trail(page), ['all', '[worker tid=102]', WALK]);
    assert.deepEqual(await appearance(await open(page.url())), expected);
    await page.reload();
    await eventually(() => appearance(page), expected);
});

browserTest('a link keeps the open rows, the method, the order and the scroll', async (open) => {
    const deep = { frames: [MAIN, ...Array(100).fill('deep')], count: 20 };
    const page = await open(report('.html', record([...EXAMPLE, deep])));
    await page.mouse.move(...(await framePoint(page, 0.5, 9)));
    await page.mouse.wheel(0, -300);
    await urlWith(page, 'scroll');
    await press(page, '2');
    await listRow(page, 'tree', 'write').click();
    await press(page, '3');
    await page.locator('[value=name]').dblclick();
    await listRow(page, 'methods', PARSE).click();
    await urlWith(page, 'method');
    await page.mouse.move(0, 0);
    const linked = await open(page.url());
    for (const key of ['3', '2', '1']) {
        await press(page, key);
        await press(linked, key);
        assert.deepEqual(await appearance(linked), await appearance(page));
    }
    await press(linked, '2');
    assert.ok((await listRows(linked, 'tree')).some(([name]) => name === 'sys_write_[k]'));
});

browserTest('a copy that the browser saved opens, where it was left', async (open, test) => {
    const page = await open(example);
    await press(page, '2', '3', '1');
    await clickFrame(page, 0.5, 2);
    await page.mouse.move(0, 0);
    const expected = await appearance(page);
    await press(page, 'q');
    const copy = await open(writeFile('.html', await page.content()));
    await eventually(() => appearance(copy), expected);
    await press(copy, 'Escape', '3');
    assert.equal((await listRows(copy, 'methods')).length, 5);

    // The policy refuses the style attributes that were saved. The script sets them anew.
    const others = test.complaints.splice(0).filter((text) => !/inline style/.test(text));
    assert.deepEqual(others, []);
});

/** Presses the key that saves, and returns the file's name and its bytes. */
async function savePicture(page) {
    const [download] = await Promise.all([page.waitForEvent('download'), press(page, 's')]);
    return [download.suggestedFilename(), readFileSync(await download.path())];
}

browserTest('a saved picture shows the graph as it is zoomed, or a list', async (open) => {
    const page = await open(example, { viewport: { width: 800, height: 400 } });
    await clickFrame(page, 0.8, 2);
    const takeTexts = await watchCanvasTexts(page);
    const [name, bytes] = await savePicture(page);
    assert.equal(name, 'app-Main-cpu-flame.png');
    assert.ok((await takeTexts()).includes('app.Main'));
    const [x, y] = await framePoint(page, 0.3, 3);
    const colour = await page.evaluate(
        async ([data, left, top]) => {
            const picture = await createImageBitmap(
                new Blob([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))]),
            );
            const scale = picture.width / innerWidth;
            const context = new OffscreenCanvas(1, 1).getContext('2d');
            context.drawImage(picture, -left * scale, (innerHeight - top) * scale - picture.height);
            return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        },
        [bytes.toString('base64'), Math.round(x), Math.round(y)],
    );
    assert.deepEqual(colour, await frameColour(page, 0.3, 3));

    await press(page, '3');
    await savePicture(page);
    const texts = await takeTexts();
    assert.deepEqual(
        ['Callers', '.parse', '40.00%'].filter((text) => !texts.includes(text)),
        [],
    );
});

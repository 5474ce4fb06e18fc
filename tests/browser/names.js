/* Names that are longer than their room. */

import assert from 'node:assert/strict';
import { SMALL_WINDOW, browserTest, record, report, writeFile } from './harness.js';
import { eventually, listRow, press, tooltip, watchCanvasTexts } from './reading.js';

const PACKAGE = `org/example/${'deeply/nested/'.repeat(9)}`;
const METHOD = `${PACKAGE}OrderRepository.findByCustomer`;
const CLASS = `${PACKAGE}Order$Line[]`;

/** Whether all of this part of a name is in sight. */
function isWhole(part) {
    return part.evaluate((element) => {
        const { left, right, top } = element.getBoundingClientRect();
        return (
            element.scrollWidth <= element.clientWidth &&
            [left + 2, right - 2].every((x) =>
                element.contains(document.elementFromPoint(x, top + 8)),
            )
        );
    });
}

browserTest('a list drops the package first, and shows the whole name on hover', async (open) => {
    const input = (count) => writeFile('.txt', `run;${METHOD};${CLASS} ${count}\nrun 10\n`);
    const page = await open(report('.html', '--diff', input(50), input(90)), SMALL_WINDOW);
    await press(page, '3');
    await listRow(page, 'methods', METHOD).click();
    for (const [key, list, name, kept] of [
        ['3', 'methods', METHOD, ['.owner', '.member']],
        ['3', 'methods', CLASS, ['.member']],
        ['3', 'callers', METHOD, ['.member']],
        ['3', 'callees', CLASS, ['.member']],
        ['2', 'tree', METHOD, ['.owner', '.member']],
    ]) {
        await press(page, key);
        const row = listRow(page, list, name);
        // A list makes its rows anew once it has been laid out or scrolled.
        await eventually(
            async () => {
                const cut = [];
                for (const part of ['.package', ...kept]) {
                    cut.push(!(await isWhole(row.locator(part))));
                }
                await row.locator('.member').hover();
                return { list, cut, tooltip: await tooltip(page) };
            },
            { list, cut: [true, ...kept.map(() => false)], tooltip: { name } },
        );
    }
});

browserTest('a frame drops the package first, and then the class', async (open) => {
    const input = record([
        { frames: [CLASS], count: 20 },
        { frames: [METHOD], count: 30 },
        { frames: ['app/AnExceedinglyLongNameForAClass.close'], count: 10 },
        { frames: ['other'], count: 40 },
    ]);
    const page = await open(report('.html', input), { viewport: { width: 1800, height: 650 } });
    const takeTexts = await watchCanvasTexts(page);
    await press(page, 'i');
    const [, shortened, ...rest] = await takeTexts();
    assert.match(shortened, /^AnEx\w*…close$/);
    assert.deepEqual(rest, ['Order$Line[]', 'OrderRepository.findByCustomer', 'other']);
});

/* Reads a page as a user does: from its text, its tooltip and its pixels. */

import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';

export const FRAME_HEIGHT = 18;
const PATIENCE_MS = 30_000;

/** Waits until `read` gives what is expected. */
export async function eventually(read, expected) {
    const deadline = Date.now() + PATIENCE_MS;
    let actual = await read();
    while (!isDeepStrictEqual(actual, expected) && Date.now() < deadline) {
        await setTimeout(20);
        actual = await read();
    }
    assert.deepEqual(actual, expected);
}

export function textOf(page, selector) {
    return page.locator(selector).textContent();
}

/** The names in the line that says where the view is. */
export function trail(page) {
    return page.locator('#trail > *').allTextContents();
}

/** The view that is shown, and the name of the frame that it is at. */
export async function whereabouts(page) {
    return [await textOf(page, 'nav [aria-selected=true]'), (await trail(page)).at(-1)];
}

export function listRow(page, list, name) {
    return page.locator(`#${list} .row`, { hasText: name });
}

export async function pick(page, picker, name) {
    await page.locator(`#${picker} > button`).click();
    await page.locator(`#${picker} .name`).getByText(name, { exact: true }).click();
}

/** The first number in some text, whose digits may be grouped. */
export function numberIn(text) {
    return Number(/[\d,.]+/.exec(text)[0].replaceAll(',', ''));
}

export function selectedText(page) {
    return page.locator('#selected').textContent();
}

/** The rows in sight in a list: for each its name, then its level in a tree, then its weights.
 * In a comparison each weight is two: before and after. */
export function listRows(page, id) {
    return page
        .locator(`#${id} .row`)
        .evaluateAll((rows) =>
            rows.map((row) => [
                row.querySelector('.name').textContent,
                ...(row.ariaLevel ? [Number(row.ariaLevel)] : []),
                ...[...row.querySelectorAll('.weight')].flatMap((cell) =>
                    cell.title.split(', ').map((part) => Number(part.replace(/[^\d.]/g, ''))),
                ),
            ]),
        );
}

/** The tooltip's name, and each of its lines by label; null if there is none. */
export function tooltip(page) {
    return page.locator('#tooltip').evaluate((tip) => {
        const lines = [...tip.querySelectorAll('.line')].map((line) => {
            const [label, ...values] = [...line.children].map((cell) => cell.textContent);
            return [label, values.join(' ').trim()];
        });
        return tip.hidden
            ? null
            : { name: tip.firstChild.textContent, ...Object.fromEntries(lines) };
    });
}

/** Where a frame is, by the part of the width to its left and its row, counted from the root. */
export async function framePoint(page, across, row) {
    await page.locator('#flame-surface[aria-busy=false]').waitFor({ state: 'attached' });
    const { x, y, width, height } = await page.locator('#flame-canvas').boundingBox();
    const isUpward = await page.locator('#flame-surface.upward').count();
    const distance = (row + 0.5) * FRAME_HEIGHT;
    return [x + across * width, isUpward ? y + height - distance : y + distance];
}

export async function hoverFrame(page, across, row) {
    await page.mouse.move(...(await framePoint(page, across, row)));
    return tooltip(page);
}

export async function clickFrame(page, across, row) {
    await page.mouse.click(...(await framePoint(page, across, row)));
}

/** Red, green and blue, at a point of the window. */
export function canvasColour(page, id, point) {
    return page.locator(id).evaluate((canvas, [x, y]) => {
        const { left, top } = canvas.getBoundingClientRect();
        return [
            ...canvas
                .getContext('2d')
                .getImageData(x - left, y - top, 1, 1)
                .data.slice(0, 3),
        ];
    }, point);
}

/** Taken above the frame's text. */
export async function frameColour(page, across, row) {
    const [x, y] = await framePoint(page, across, row);
    return canvasColour(page, '#flame-canvas', [x, y - FRAME_HEIGHT / 2 + 1]);
}

/** The value of one of the style sheet's colours, as red, green and blue. */
export async function themeColour(page, name) {
    const text = await page.evaluate(
        (variable) => getComputedStyle(document.body).getPropertyValue(variable),
        `--${name}`,
    );
    return text.match(/\w\w/g).map((digits) => parseInt(digits, 16));
}

/** Notes what is written on any canvas from now on. Returns a function that takes those texts. */
export async function watchCanvasTexts(page) {
    await page.evaluate(() => {
        const { fillText } = CanvasRenderingContext2D.prototype;
        window.canvasTexts = [];
        CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
            window.canvasTexts.push(text);
            fillText.call(this, text, ...rest);
        };
    });
    return () => page.evaluate(() => window.canvasTexts.splice(0));
}

export async function press(page, ...keys) {
    for (const key of keys) {
        await page.keyboard.press(key);
    }
}

/** Types a search, and returns what the page says of it. */
export async function search(page, text) {
    await page.locator('#search').fill(text);
    return page.locator('#matched').textContent();
}

/** An SVG's frames. Their edges are in percent, and their rows are counted up from the root. */
export function svgBoxes(page) {
    return page.evaluate(() => {
        const root = document.querySelector('g rect').getBBox();
        return [...document.querySelectorAll('g')].map((group) => {
            const rect = group.querySelector('rect');
            const { x, y, width, height } = rect.getBBox();
            return {
                title: group.querySelector('title').textContent,
                row: (root.y - y) / (height + 1),
                from: Math.round((100 * (x - root.x)) / root.width),
                to: Math.round((100 * (x + width - root.x)) / root.width),
                colour: getComputedStyle(rect).fill.match(/\d+/g).map(Number),
            };
        });
    });
}

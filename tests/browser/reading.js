/* Reads a page as a user does: from its text, its tooltip and its pixels. */

export const FRAME_HEIGHT = 18;

/** The first number in some text, whose digits may be grouped. */
export function numberIn(text) {
    return Number(/[\d,.]+/.exec(text)[0].replaceAll(',', ''));
}

export function selectedText(page) {
    return page.locator('#selected').textContent();
}

/** The rows in sight in a list: for each its name, then its level in a tree, then its weights. */
export function listRows(page, id) {
    return page
        .locator(`#${id} .row`)
        .evaluateAll((rows) =>
            rows.map((row) => [
                row.querySelector('.name').textContent,
                ...(row.ariaLevel ? [Number(row.ariaLevel)] : []),
                ...[...row.querySelectorAll('.weight')].map((cell) =>
                    Number(cell.title.replace(/[^\d.]/g, '')),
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
async function framePoint(page, across, row) {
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

/** Red, green and blue. */
export async function frameColour(page, across, row) {
    return page.locator('#flame-canvas').evaluate(
        (canvas, [x, y]) => {
            const { left, top } = canvas.getBoundingClientRect();
            return [
                ...canvas
                    .getContext('2d')
                    .getImageData(x - left, y - top, 1, 1)
                    .data.slice(0, 3),
            ];
        },
        await framePoint(page, across, row),
    );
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
